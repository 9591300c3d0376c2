module: builtin:kyverno
cases:
  - name: deny names the field that it read, and fills in its messages
    settings: &cap
      validate:
        message: "{{ request.object.metadata.name }} is too large"
        deny: {conditions: {any: [{key: "{{ request.object.spec.size }}", operator: GreaterThan, value: 3, message: "the cap is 3"}]}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {size: 4}}
    expect: {verdict: denied, violations: [{rule: deny, path: /spec/size, message: "a is too large; the cap is 3"}]}
  - name: a missing key is an error
    settings: *cap
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {}}
    expect: {verdict: error}
  - name: unmet preconditions skip the rule, and an entry that nothing reads is not loaded
    settings:
      context: [{name: broken, variable: {jmesPath: request.object.nothing}}]
      preconditions: {all: [{key: "{{ request.object.spec.tier || 'none' }}", operator: Equals, value: "gold*"}]}
      validate: {deny: {conditions: [{key: "{{ broken }}", operator: Equals, value: 1}]}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {}}
    expect: {verdict: allowed}
  - name: a context entry sees the earlier one of its name, and falls back on its default
    settings:
      context:
        - {name: size, variable: {jmesPath: request.object.spec.size, default: 2}}
        - {name: size, variable: {jmesPath: "multiply(size, `10`)"}}
      validate: {pattern: {spec: {limit: "<={{ size }}"}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {limit: 21}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/limit, message: "<=20"}]}
  - name: foreach reports each element at its place, also in nested lists
    settings:
      validate:
        message: "{{ element0.name }} has {{ element }} at {{ elementIndex1 }}"
        foreach:
          - {list: request.object.spec.absent, deny: {}}
          - list: request.object.spec.[first, second][]
            foreach: [{list: element.ports, deny: {conditions: [{key: "{{ element }}", operator: LessThan, value: 1024}]}}]
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {first: [{name: x, ports: [8080, 80]}], second: [{name: z, ports: [22]}]}}
    expect:
      verdict: denied
      violations: [{path: /spec/first/0/ports/1, message: x has 80 at 1}, {path: /spec/second/0/ports/0, message: z has 22 at 0}]
  - name: a pattern in foreach is for the element
    settings: {validate: {foreach: [{list: request.object.spec.parts, pattern: {name: "ok-*"}}]}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {parts: [{name: ok-1}, {name: bad}]}}
    expect: {verdict: denied, violations: [{rule: pattern, path: /spec/parts/1/name}]}
  - name: a reference stands for another value of the pattern
    settings: {validate: {pattern: {spec: {most: 2Gi, size: "$(<=./../most)"}}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {most: 2Gi, size: 3Gi}}
    expect: {verdict: denied, violations: [{path: /spec/size}]}
  - name: images has the parts of each container's image
    settings:
      validate:
        message: "{{ images.containers.web.referenceWithTag }}"
        deny: {conditions: [{key: "{{ images.containers.*.registry }}", operator: AnyIn, value: [docker.io]}]}
    object: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: web, image: nginx}]}}
    expect: {verdict: denied, violations: [{path: /spec/containers, message: "docker.io/nginx:latest"}]}
  - name: an object's text cannot end the string that it is put in
    settings:
      validate: {deny: {conditions: [{key: "{{ starts_with('{{ request.object.spec.owner }}', 'team-') }}", operator: Equals, value: false}]}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {owner: "x', 'x') || starts_with('`\\"}}
    expect: {verdict: denied, violations: [{rule: deny}]}
  - name: an object's text is no variable, and an escaped variable is text
    settings: {mutate: {patchStrategicMerge: {spec: {copy: "{{ request.object.spec.note }}, \\{{ kept }}", size: "{{ @ }}0"}}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {note: "{{ request.userInfo }}", size: "1"}}
    expect: {verdict: allowed, object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {note: "{{ request.userInfo }}", copy: "{{ request.userInfo }}, {{ kept }}", size: "10"}}}
  - name: in patchesJson6902 quotes decide the type, and an object's text adds no operation
    settings:
      mutate:
        patchesJson6902: |-
          - {op: add, path: /spec/copies/number, value: {{ request.object.spec.size }} }
          - {op: add, path: /spec/copies/text, value: "{{ request.object.spec.size }}"}
          - op: add
            path: /spec/copies/note
            value: {{ request.object.spec.note }}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {size: 3, note: "a\n- {op: remove, path: /spec/size}"}}
    expect: {verdict: allowed, object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {size: 3, note: "a\n- {op: remove, path: /spec/size}", copies: {number: 3, text: "3", note: "a\n- {op: remove, path: /spec/size}"}}}}
  - name: a later list of foreach sees the changes of an earlier one
    settings:
      mutate:
        foreach:
          - list: request.object.spec.parts
            order: Descending
            preconditions: {all: [{key: "{{ element }}", operator: Equals, value: "old*"}]}
            patchesJson6902: "[{op: remove, path: '/spec/parts/{{ elementIndex }}'}]"
          - {list: request.object.spec.parts, patchStrategicMerge: {spec: {seen: {"{{ element }}": "{{ elementIndex }}"}}}}
    object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {parts: [old1, old2, new]}}
    expect: {verdict: allowed, object: {apiVersion: example.com/v1, kind: App, metadata: {name: a}, spec: {parts: [new], seen: {new: 0}}}}
