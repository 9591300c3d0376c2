//go:build wasip1

package abi

// JSON gives the JSON at a pointer into the review.
func JSON(pointer string) ([]byte, bool) {
	return ask(func() { reviewJSON(review, valid(pointer), &answered) })
}

// Flat gives the same value in the flat form.
func Flat(pointer string) ([]byte, bool) {
	return ask(func() { reviewFlat(review, valid(pointer), &answered) })
}

// Violation reports a broken rule.
func Violation(rule, path, message string) {
	tell(func() { reviewViolation(review, valid(rule), valid(path), valid(message)) })
}

// RestsOn says what the violations that follow rest on.
func RestsOn(json string) {
	tell(func() { reviewRestsOn(review, valid(json)) })
}

// Set puts a value into the object.
func Set(path, json string) {
	tell(func() { reviewSet(review, valid(path), valid(json)) })
}

// Insert puts a value into a list.
func Insert(path, json string) {
	tell(func() { reviewInsert(review, valid(path), valid(json)) })
}

// Remove takes a value out of the object.
func Remove(path string) {
	tell(func() { reviewRemove(review, valid(path)) })
}

// LookupJSON gives the cluster's objects that match a query.
func LookupJSON(query string) []byte {
	bytes, _ := ask(func() { reviewLookupJSON(review, valid(query), &answered) })
	return bytes
}

// LookupFlat gives the same list in the flat form.
func LookupFlat(query string) []byte {
	bytes, _ := ask(func() { reviewLookupFlat(review, valid(query), &answered) })
	return bytes
}

// VerifyImage gives the digest of a signed image, or why it is refused.
func VerifyImage(image, signers string) (string, error) {
	return result(ask(func() { reviewVerifyImage(review, valid(image), valid(signers), &answered) }))
}

// Attestations gives what the signers attest about an image, or why it is refused.
func Attestations(image, signers string) (string, error) {
	return result(ask(func() { reviewAttestations(review, valid(image), valid(signers), &answered) }))
}

// ImageMetadata gives what an image's registry says of it, or why it says nothing.
func ImageMetadata(image string) (string, error) {
	return result(ask(func() { reviewImageMetadata(review, valid(image), &answered) }))
}

// Schema says how a field of the object is merged.
func Schema(path string) ([]byte, bool) {
	return ask(func() { reviewSchema(review, valid(path), &answered) })
}

// SchemaOf says the same for another kind.
func SchemaOf(apiVersion, kind, path string) ([]byte, bool) {
	return ask(func() { reviewSchemaOf(review, valid(apiVersion), valid(kind), valid(path), &answered) })
}

// Authorize gives the status of a SubjectAccessReview.
func Authorize(spec string) []byte {
	bytes, _ := ask(func() { reviewAuthorize(review, valid(spec), &answered) })
	return bytes
}

// TimeZone gives a zone's rules in the TZif format.
func TimeZone(name string) ([]byte, bool) {
	return ask(func() { reviewTimeZone(review, valid(name), &answered) })
}

// AuditAnnotation adds to the request's entry in the audit log.
func AuditAnnotation(key, value string) {
	tell(func() { reviewAuditAnnotation(review, valid(key), valid(value)) })
}

// Answer gives the answer of check or reconcile.
func Answer(json string) {
	tell(func() { reviewAnswer(review, valid(json)) })
}

// Log writes a line to the host's log.
func Log(message string) {
	logPrinted()
	tell(func() { reviewLog(review, valid(message)) })
}
