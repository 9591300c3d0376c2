{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: prod}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {env: dev}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tiers, namespace: shop}, data: {allowed: '["web", "none"]'}}
