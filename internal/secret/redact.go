package secret

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"konverge/internal/manifest"
	"konverge/internal/resource"
)

// shortSecret is the length under which a value is redacted only as a whole
// word: "1" occurs in most ARNs, and masking it there would show what it is.
const shortSecret = 6

// Redactor masks the secrets that a vault knows, wherever AWS echoes them.
// The zero Redactor masks only placeholders.
type Redactor struct {
	// Blind is set when a secret of the record exists and may not be read, and so cannot be masked.
	Blind bool

	// whole are the forms of the secrets. long and short find them inside a text.
	whole     map[string]bool
	long      *strings.Replacer
	short     []*regexp.Regexp
	fragments Fragments
	pieces    *strings.Replacer
}

// Public is text that anybody can see.
type Public struct {
	// Names may turn up anywhere. A secret that happens to occur in one is not
	// masked there, which would only show what the secret is.
	Names []string
	// Texts are the rest. What a secret shares with a name or a text is not taken for a part of it.
	Texts []string
}

// Redactor reads every pinned secret that is still to be had.
func (v *Vault) Redactor(ctx context.Context, public Public) (Redactor, error) {
	blind := false
	for _, id := range slices.Sorted(maps.Keys(v.earlier)) {
		_, err := v.value(ctx, id)
		if err != nil && !lost(err) {
			return Redactor{}, err
		}
		forbidden := err != nil && !errors.Is(err, errMissing)
		blind = blind || forbidden
	}
	redactor := newRedactor(slices.Collect(maps.Values(v.values)), public)
	redactor.Blind = blind
	return redactor, nil
}

func newRedactor(values []string, public Public) Redactor {
	redactor := Redactor{
		whole:     map[string]bool{},
		fragments: NewFragments(values, slices.Concat(public.Names, public.Texts)),
		pieces:    masking(pieces(values), public.Names),
	}
	var long []string
	for _, value := range values {
		for _, form := range echoes(value) {
			if form == "" || slices.Contains(public.Names, form) {
				continue
			}
			redactor.whole[form] = true
			if len(form) >= shortSecret {
				long = append(long, form)
				continue
			}
			word := regexp.MustCompile(`(^|[^\pL\pN-])` + regexp.QuoteMeta(strings.ToValidUTF8(form, "?")) + `($|[^\pL\pN-])`)
			if !slices.ContainsFunc(public.Names, word.MatchString) {
				redactor.short = append(redactor.short, word)
			}
		}
	}
	redactor.long = masking(long, public.Names)
	return redactor
}

// masking masks each form, except where it is part of a public name.
func masking(forms, names []string) *strings.Replacer {
	replacements := map[string]string{}
	for _, form := range forms {
		replacements[form] = resource.Mask
	}
	// The mask counts as a name, so that a text can be masked twice.
	for _, name := range append(slices.Clip(names), resource.Mask) {
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(name, form) }) {
			replacements[name] = name
		}
	}
	return longestFirst(replacements)
}

// Message is Text for words that only people read. It also masks one line or item of a secret.
func (r Redactor) Message(words string) string {
	words = r.Text(words)
	if r.pieces == nil {
		return words
	}
	return r.pieces.Replace(words)
}

// Text masks secrets and placeholders in a text.
func (r Redactor) Text(text string) string {
	if r.long != nil {
		text = r.long.Replace(text)
	}
	text = r.fragments.Mask(text)
	for _, word := range r.short {
		text = word.ReplaceAllString(text, "${1}"+resource.Mask+"${2}")
	}
	if Holds(text) {
		text = placeholders.ReplaceAllString(text, resource.Mask)
	}
	return text
}

// Value masks secrets and placeholders in a JSON value. Keys stay, since references go by them.
func (r Redactor) Value(value any) any {
	return resource.MapLeaves(value, func(_ []string, leaf any) any {
		if text, _ := manifest.Text(leaf); r.whole[text] {
			return resource.Mask
		}
		if text, ok := leaf.(string); ok {
			return r.Text(text)
		}
		return leaf
	})
}
