module: builtin:unique-ingress-host
capabilities: {lookup: [networking.k8s.io/Ingress]}
cases:
  - name: allows a host that is free
    context:
      - &shop {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop, namespace: shop}, spec: {rules: [{}, {host: shop.example.com}]}}
    object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: blog}, spec: {rules: [{}, {host: blog.example.com}]}}
    expect: {verdict: allowed}
  - name: refuses a host that another namespace has, under the same name too
    settings: {allowSameNamespace: true}
    context: [*shop]
    object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop}, spec: {rules: [{host: a.example.com}, {host: shop.example.com}]}}
    expect:
      verdict: denied
      violations: [{rule: host, path: /spec/rules/1/host, message: shop/shop}]
  - name: does not count the Ingress against itself
    context: [*shop]
    object: *shop
    expect: {verdict: allowed}
  - name: refuses a second Ingress in the same namespace
    context: [*shop]
    object: &canary {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: canary, namespace: shop}, spec: {rules: [{host: shop.example.com}]}}
    expect: {verdict: denied}
  - name: can let a namespace share its hosts
    settings: {allowSameNamespace: true}
    context: [*shop]
    object: *canary
    expect: {verdict: allowed}
  - name: lets an update keep a host that it already shared
    context: [*shop, *canary]
    oldObject: *canary
    object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: canary, namespace: shop}, spec: {rules: [{host: new.example.com}, {host: shop.example.com}]}}
    expect: {verdict: allowed, violations: []}
