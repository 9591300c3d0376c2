package policy

import (
	"strings"
	"testing"
)

// Without a schema, Stile would refuse every setting as unknown, and hide the real mistake.
func TestAnUnusableTypeDescribesAnySettings(t *testing.T) {
	if text := (Policy[struct{ Untagged int }]{}).describe(); !strings.Contains(text, `"settings":{"type":"object"}`) {
		t.Error(text)
	}
}
