#!/usr/bin/env bash
# Usage: scripts/fuzz.sh SECONDS [TARGET...]. Needs cargo-fuzz, openssl and a C++ compiler. What it learns stays in target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:?say how many seconds each target gets}
shift
(($#)) || set -- review manifest quantity image grant signature guest-output module cel
stored=tests/tests/blackbox/compatibility

# One file for each line of the input.
# shellcheck disable=SC2016 # split sets FILE.
lines() { split --lines=1 --filter='tr -d "\n" >"$FILE"' --suffix-length=3 - "$corpus/seed-"; }

for target; do
  corpus=target/fuzz/corpus/$target
  mkdir -p "$corpus"
  case $target in
    review)
      for object in "$stored"/*.json; do
        printf '{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE",%s}}\n' \
          "\"kind\":{\"kind\":\"Deployment\"},\"object\":$(tr -d '\n' <"$object")"
      done | lines
      ;;
    manifest) cp examples/*.yaml examples/manifests/*.yaml "$stored"/*.yaml "$corpus" ;;
    quantity | image) grep -o '"[^"]*"' policy-sdk/value-cases.json | tr -d '"' | lines ;;
    grant) grep -ho 'v1\.[0-9a-f]*\.[^"]*' "$stored"/*.json | lines ;;
    signature)
      key=$(openssl ecparam -genkey -name prime256v1 | openssl pkey -pubout | sed -z 's/\n/\\n/g')
      claim=$(base64 -w0 <<<'{"predicateType":"https://sigstore.dev/cosign/sign/v1","subject":[{"digest":{"sha256":"aa"}}]}')
      printf '{"keys":["%s"]}\0sha256:aa\0{"dsseEnvelope":{"payload":"%s","payloadType":"%s","signatures":[{"sig":"MAA="}]}}' \
        "$key" "$claim" application/vnd.in-toto+json >"$corpus/seed"
      ;;
    guest-output) printf 'set /spec/containers/-/name "c"\ninsert /spec/containers/0 {}\nremove /metadata/labels/a~1b\n%s\n' \
      '{"kind":"Pod","having":{"path":"/spec/containers/*/name","value":"a"},"fields":["/spec/*"]}' >"$corpus/seed" ;;
    module) cp "$stored"/*.wasm "$corpus" ;;
    cel) sed 's/ && /\n/g' tests/tests/blackbox/imported/admission_policy/expressions.txt | lines ;;
  esac
  # The parsers have no unsafe code, so no sanitizer is needed, and nor is a nightly compiler.
  STILE_FUZZ=$target cargo fuzz run --sanitizer none --codegen-units 16 --target-dir target/fuzz stile-fuzz "$corpus" -- \
    -max_total_time="$seconds" -timeout=10 -artifact_prefix="target/fuzz/$target-" -verbosity=0 -print_final_stats=1
done
