{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: full, labels: {team: x, tier: db}}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: many}, spec: {replicas: 9}}
