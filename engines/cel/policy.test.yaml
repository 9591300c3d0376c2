module: builtin:cel
capabilities:
  authorizer: true
  lookup: [ConfigMap, rbac.authorization.k8s.io/roles, rbac.authorization.k8s.io/RoleBinding]
settings:
  variables:
    - {name: replicas, expression: "object.spec.?replicas.orValue(1)"}
  validations:
    - expression: variables.replicas <= 5
      messageExpression: "'%d replicas are too many'.format([variables.replicas])"
cases:
  - name: a few replicas
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}
    expect: {verdict: allowed, violations: []}
  - name: too many
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 9}}
    expect: {verdict: denied, violations: [{rule: validation, message: 9 replicas are too many}]}
  - name: has the list functions of later API servers, and parameters
    settings:
      params: {most: 2}
      validations:
        - expression: "[3, 1, 2].sort() == [1, 2, 3]"
        - expression: "['bb', 'a'].sortBy(x, size(x)) == ['a', 'bb']"
        - expression: "[1, 2, 1].distinct() == [1, 2]"
        - expression: "[[1], [2, 3]].flatten() == [1, 2, 3]"
        - expression: "[1, 2, 3].slice(1, 2) == [2]"
        - expression: "lists.range(2) == [0, 1]"
        - expression: "[1, 2].reverse() == [2, 1]"
        - expression: "cel.bind(n, size(object.metadata.name), n * n) == 9"
        - expression: "params.most == 2"
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}}
    expect: {verdict: allowed, violations: []}
  - name: with conditionsOnly, conditions that hold are a violation
    settings: &conditions
      conditionsOnly: true
      matchConditions: [{name: web, expression: "object.metadata.name == 'web'"}]
      validations: []
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}}
    expect: {verdict: denied, violations: [{rule: validation, message: the match conditions hold}]}
  - name: with conditionsOnly, a false condition is none
    settings: *conditions
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: db}}
    expect: {verdict: allowed, violations: []}
  - name: an apply configuration merges lists by their keys
    settings:
      mutations:
        - patchType: ApplyConfiguration
          applyConfiguration:
            expression: >
              Object{spec: Object.spec{
                ?hostname: object.metadata.?labels.?host,
                containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, tty: true})
              }}
    object: &pod
      {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a:1}, {name: b, image: b:1}]}}
    expect:
      verdict: allowed
      object: {<<: *pod, spec: {containers: [{name: a, image: a:1, tty: true}, {name: b, image: b:1, tty: true}]}}
  - name: each mutation sees the one before, and variables are worked out again
    settings:
      variables: &count [{name: count, expression: "string(size(object.data))"}]
      mutations: &counting
        - jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/data/first', value: variables.count}]"}
        - jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/data/second', value: variables.count}]"}
      matchConditions: &once [{name: once, expression: "!has(object.data.first)"}]
    object: &map {apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop}, data: {a: "1"}}
    expect: {verdict: allowed, object: {<<: *map, data: {a: "1", first: "1", second: "2"}}}
  - name: for Kyverno, variables keep their values
    settings: {kyverno: {}, variables: *count, mutations: *counting, matchConditions: *once}
    object: *map
    expect: {verdict: allowed, object: {<<: *map, data: {a: "1", first: "1", second: "1"}}}
  - name: a test that fails leaves the object as it was
    settings:
      mutations:
        - jsonPatch:
            expression: "[JSONPatch{op: 'remove', path: '/data/a'}, JSONPatch{op: 'test', path: '/kind', value: 'Pod'}]"
    object: *map
    expect: {verdict: allowed, unchanged: true}
  - name: a mutation that fails is an error
    settings:
      mutations: &failing
        - jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/data/missing'}]"}
        - jsonPatch:
            expression: "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'key': jsonpatch.escapeKey('a/b').replace('~', '-')}}]"
    object: *map
    expect: {verdict: error, error: "mutations[0]"}
  - name: or else is skipped
    settings: {mutations: *failing, skipFailedMutations: true}
    object: *map
    expect: {verdict: allowed, object: {<<: *map, metadata: {name: web, namespace: shop, labels: {key: a-1b}}}}
  - name: an initialiser is named for its place
    settings: {mutations: [{applyConfiguration: {expression: "Object{spec: Object.status{hostname: 'a'}}"}}]}
    object: *pod
    expect: {verdict: error, error: 'unexpected type name "Object.status"'}
  - name: each of the params has its turn
    settings:
      paramRef: {kind: ConfigMap, selector: {}, namespace: config}
      mutations: [{applyConfiguration: {expression: "Object{data: params.data}"}}]
    context:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: one, namespace: config}, data: {b: "2"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: two, namespace: config}, data: {c: "3"}}
    object: *map
    expect: {verdict: allowed, object: {<<: *map, data: {a: "1", b: "2", c: "3"}}}
  - name: an audit annotation is a string
    settings: {auditAnnotations: [{key: size, valueExpression: size(object.data)}]}
    object: *map
    expect: {verdict: error, error: "must be a string or null, not int"}
  - name: knows time zones, and who may do what
    settings:
      validations:
        - expression: timestamp('2024-07-01T12:00:00Z').getHours('Europe/Oslo') == 14
        - expression: authorizer.requestResource.check('delete').allowed()
        - expression: "!authorizer.group('').resource('configmaps').namespace('other').check('delete').allowed()"
        - expression: "!authorizer.serviceAccount('shop', 'web').group('').resource('configmaps').namespace('shop').check('delete').allowed()"
    requester: {username: dev}
    context: &access
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: tidy, namespace: shop}
        rules: [{apiGroups: [""], resources: [configmaps], verbs: [delete]}]
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: tidy, namespace: shop}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidy}
        subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: dev}]
    object: *map
    expect: {verdict: allowed, violations: []}
  - name: has Kyverno's libraries
    settings:
      kyverno: {}
      validations:
        - expression: image('nginx').registry() == 'index.docker.io' && image('nginx').repository() == 'library/nginx'
        - expression: image('localhost:5000/a/b').tag() == 'latest' && !image('a.io/bb:1').containsDigest() && !isImage('A B')
        - expression: parseServiceAccount('system:serviceaccount:shop:web').Namespace == 'shop'
        - expression: math.round(2.345, 1) == 2.3 && math.greatest(1, 2.5, 2u) == 2.5 && math.bitShiftRight(-1, 60) == 15
        - expression: "json.unmarshal('{\"a\": [1]}').a[0] + 0.5 == 1.5 && json.marshal({'b': '<', 'a': ''}) == r'{\"a\":\"\",\"b\":\"\\u003c\"}'"
        - expression: "yaml.parse('a: [yes, b]').a == [true, 'b']"
        - expression: string(base64.decode(base64.encode(b'ab'))) == 'ab' && gzip.decompress(gzip.compress('ab')) == 'ab'
        - expression: regex.replace('a-b c-d', r'(\w)-(\w)', r'\2\1', 1) == 'ba c-d' && regex.extractAll('a1 b2', r'\w(\d)') == ['1', '2']
        - expression: md5('a').startsWith('0cc175b9') && sha1('a').startsWith('86f7e437') && hash.sha256('a').startsWith('ca978112')
        - expression: random().matches('^[0-9a-z]{8}$') && random('[a-z]{20}') != random('[a-z]{20}')
        - expression: time.toCron(time.truncate(time.now(), duration('1h'))) == '0 12 1 7 1'
        - expression: "listObjToMap([{'k': 'a'}], [{'v': 1}], 'k', 'v') == {'a': 1}"
    now: 2024-07-01T12:34:56Z
    object: *map
    expect: {verdict: allowed, violations: []}
  - name: reads the cluster as Kyverno does
    settings:
      kyverno:
        globalContext:
          roles:
            kubernetesResource: {group: rbac.authorization.k8s.io, version: v1, resource: roles}
            projections: [{name: names, jmesPath: "[].metadata.name"}]
      variables: [{name: rbac, expression: "'rbac.authorization.k8s.io/v1'"}]
      validations:
        - expression: resource.Get(variables.rbac, 'roles', 'shop', 'tidy').rules[0].verbs == ['delete']
        - expression: size(resource.List(resource.ToGVR(variables.rbac, 'RoleBinding'), '').items) == 1
        - expression: "resource.List(variables.rbac, 'roles', 'shop', {'team': 'a'}).items == []"
        - expression: size(globalContext.Get('roles', '')) == 1 && globalContext.Get('roles', 'names') == ['tidy']
        - expression: >
            resource.Post('authorization.k8s.io/v1', 'subjectaccessreviews', {'spec': {
              'user': 'dev', 'resourceAttributes': {'verb': 'delete', 'resource': 'configmaps', 'namespace': 'shop'}
            }}).status.allowed
    context: *access
    object: *map
    expect: {verdict: allowed, violations: []}
  - name: a policy with a namespace reads no other
    settings:
      kyverno: {namespace: other}
      validations: [{expression: "has(resource.Get('rbac.authorization.k8s.io/v1', 'roles', 'tidy').rules)"}]
    context: *access
    object: *map
    expect: {verdict: error, error: 'roles "tidy" not found'}
  - name: exceptions that match allow their images, until they expire
    settings:
      kyverno:
        exceptions:
          - {name: web, images: [a:1], matchConditions: [{name: web, expression: "object.metadata.name == 'web'"}]}
          - {name: db, matchConditions: [{name: db, expression: "object.metadata.name == 'db'"}]}
          - {name: over, expires: 2024-01-01T00:00:00Z}
      variables: [{name: others, expression: "object.spec.containers.map(c, c.image).filter(i, !(i in exceptions.allowedImages))"}]
      validations: [{expression: "variables.others == []", messageExpression: "variables.others.join(' ')"}]
    now: 2024-07-01T00:00:00Z
    object: *pod
    expect: {verdict: denied, violations: [{message: b:1}]}
  - name: an exception that lists nothing excuses from all
    settings: {kyverno: {exceptions: [{name: all}]}, validations: [{expression: "false"}]}
    object: *pod
    expect: {verdict: allowed, violations: []}
  - name: a variable that stands for the object has its nulls, and lacks what it lacks
    settings:
      variables: [{name: it, expression: "request.operation == 'DELETE' ? oldObject : object"}]
      validations:
        - expression: has(variables.it.metadata) && variables.it.metadata.name == 'a' && variables.it.spec.size == 1
        - expression: variables.it.data == null && !has(variables.it.metadata.labels)
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, data: null, spec: {size: 1}}
    expect: {verdict: allowed, violations: []}
  - name: Kyverno's variable for the object keeps its value from one mutation to the next
    settings:
      kyverno: {}
      variables: [{name: it, expression: object}]
      mutations:
        - jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/size', value: variables.it.spec.size + 1}]"}
        - jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/sizes', value: [variables.it.spec.size, object.spec.size]}]"}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {size: 1}}
    expect: {verdict: allowed, object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {size: 2, sizes: [1, 2]}}}
  - name: takes a pattern from the parameters, some of which are none
    settings:
      params: {names: ["^web-[0-9]+$", "^db$"], note: "*("}
      validations: [{expression: "params.names.filter(name, object.metadata.name.matches(name)) == ['^db$']"}]
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: db}}
    expect: {verdict: allowed, violations: []}
  - name: a validation has its own rule and field, whether or not the field is there
    settings:
      validations:
        - {name: few, fieldPath: .spec.replicas, expression: object.spec.replicas < 5}
        - {name: owned, fieldPath: "metadata.labels['example.com/team']", expression: has(object.metadata.labels)}
        - {expression: "false"}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: web}, spec: {replicas: 9}}
    expect:
      verdict: denied
      violations:
        - {rule: few, path: /spec/replicas}
        - {rule: owned, path: /metadata/labels/example.com~1team}
        - {rule: validation}
