package secret

import (
	"slices"
	"strings"

	"konverge/internal/resource"
)

// NoEcho masks the values that a manifest itself gives to NoEcho parameters. Such a value may be
// as plain as a user's name, so it is matched more narrowly than a secret. The zero NoEcho masks nothing.
type NoEcho struct {
	values []string
	// whole finds entire values inside a text. fragments and pieces find parts of them.
	whole, pieces *strings.Replacer
	fragments     Fragments
}

// NewNoEcho indexes some values.
func NewNoEcho(values []string) NoEcho {
	values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" || Holds(value) })
	if len(values) == 0 {
		return NoEcho{}
	}
	var forms []string
	for _, value := range values {
		if len(value) >= shortSecret {
			forms = append(forms, escapings(value)...)
		}
	}
	return NoEcho{values: values, whole: masking(forms, nil), pieces: masking(pieces(values), nil), fragments: NewFragments(values, nil)}
}

// Text masks whole values, in a text that others may refer to. A short one is masked only when it stands alone.
func (n NoEcho) Text(text string) string {
	switch {
	case len(n.values) == 0:
		return text
	case slices.Contains(n.values, text):
		return resource.Mask
	}
	return n.whole.Replace(text)
}

// Message is Text for AWS's own words, which may quote only a part of a value.
func (n NoEcho) Message(words string) string {
	if len(n.values) == 0 {
		return words
	}
	return n.pieces.Replace(n.fragments.Mask(n.Text(words)))
}

// In reports whether a text holds a value, or a fragment of one.
func (n NoEcho) In(text string) bool { return n.fragments.Mask(n.Text(text)) != text }
