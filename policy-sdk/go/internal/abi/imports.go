//go:build wasip1

package abi

//go:wasmimport stile:policy/loading@1.0.0 [method]setup.settings
func setupSettings(setup uint32, out *[3]uint32)

//go:wasmimport stile:policy/loading@1.0.0 [method]setup.narrow
func setupNarrow(setup uint32, json string)

//go:wasmimport stile:policy/loading@1.0.0 [resource-drop]setup
func dropSetup(setup uint32)

//go:wasmimport stile:policy/admission@1.0.0 [resource-drop]review
func dropReview(review uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.json
func reviewJSON(review uint32, pointer string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.flat
func reviewFlat(review uint32, pointer string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.violation
func reviewViolation(review uint32, rule, path, message string)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.rests-on
func reviewRestsOn(review uint32, json string)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.set
func reviewSet(review uint32, path, json string)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.insert
func reviewInsert(review uint32, path, json string)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.remove
func reviewRemove(review uint32, path string)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.lookup-json
func reviewLookupJSON(review uint32, query string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.lookup-flat
func reviewLookupFlat(review uint32, query string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.verify-image
func reviewVerifyImage(review uint32, image, signers string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.attestations
func reviewAttestations(review uint32, image, signers string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.image-metadata
func reviewImageMetadata(review uint32, image string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.schema
func reviewSchema(review uint32, path string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.schema-of
func reviewSchemaOf(review uint32, apiVersion, kind, path string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.authorize
func reviewAuthorize(review uint32, spec string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.time-zone
func reviewTimeZone(review uint32, name string, out *[3]uint32)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.audit-annotation
func reviewAuditAnnotation(review uint32, key, value string)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.answer
func reviewAnswer(review uint32, json string)

//go:wasmimport stile:policy/admission@1.0.0 [method]review.log
func reviewLog(review uint32, message string)
