- id: stile-check
  name: stile check
  description: Checks manifests, Helm charts and kustomizations against admission policies. Needs stile on the PATH.
  language: system
  entry: stile check --quiet
  args: [.]
  # A template, a patch or a values file means nothing alone, and a changed policy concerns every object.
  pass_filenames: false
  files: '(\.(ya?ml|json|tpl|tgz|env|wasm)|(^|/)Kustomization)$'
