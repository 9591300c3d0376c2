# shellcheck shell=bash disable=SC2034,SC2016
# The fuzz targets and the inputs that each starts from, for fuzz.sh and fuzz-briefly.sh.

fuzz_targets=(review manifest quantity image grant signature guest-output jmespath module merge cel)

# One file for each line of the input.
# shellcheck disable=SC2016 # split sets FILE.
lines() { split --lines=1 --filter='tr -d "\n" >"$FILE"' --suffix-length=3 - "$corpus/seed-"; }

# write_seeds TARGET FOLDER
write_seeds() {
  local target=$1 corpus=$2 stored=tests/tests/blackbox/compatibility object key claim patch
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
      key='-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEEdOlo6n9QTJ2WA8UqTFFlUPkggcp\n'
      key+='9Hw0zGjksmgmgPYETQvzjMFa84RbyxBLOLf4Mn0WVhG47aNivKUa01pPgA==\n-----END PUBLIC KEY-----\n'
      claim=$(base64 -w0 <<<'{"predicateType":"https://sigstore.dev/cosign/sign/v1","subject":[{"digest":{"sha256":"aa"}}]}')
      printf '{"keys":["%s"]}\0sha256:aa\0{"dsseEnvelope":{"payload":"%s","payloadType":"%s","signatures":[{"sig":"MAA="}]}}' \
        "$key" "$claim" application/vnd.in-toto+json >"$corpus/seed"
      ;;
    guest-output) printf 'set /spec/containers/-/name "c"\ninsert /spec/containers/0 {}\nremove /metadata/labels/a~1b\n%s\n' \
      '{"kind":"Pod","having":{"path":"/spec/containers/*/name","value":"a"},"fields":["/spec/*"]}' >"$corpus/seed" ;;
    jmespath) sed -n 's/ => .*//p' lib/jmespath/src/tests/*.txt | lines ;;
    merge)
      object='{"metadata":{"finalizers":["a"]},"spec":{"containers":[{"name":"a","ports":[{"containerPort":1}]},{"name":"b"}]}}'
      for patch in '{"metadata":{"finalizers":["b"]},"spec":{"containers":[{"name":"b","ports":[{"containerPort":1,"protocol":"UDP"}]}]}}' \
        '{"spec":{"containers":[{"(name)":"*","+(tty)":true},{"<(name)":"a"},{"name":"b","$patch":"delete"}],"(a)":null}}' \
        '[{"op":"copy","from":"/spec","path":"/a"},{"op":"move","from":"/a/containers/0","path":"/b"},{"op":"remove","path":"/a"}]' \
        '[{"op":"add","path":"/a/2/-","value":1},{"op":"replace","path":"/a/-1","value":2},{"op":"test","path":"/b","value":null}]'; do
        echo "[$object,$patch]"
      done | lines
      ;;
    module) cp "$stored"/*.wasm "$corpus" ;;
    cel) sed 's/ && /\n/g' tests/tests/blackbox/imported/admission_policy/expressions.txt | lines ;;
  esac
}
