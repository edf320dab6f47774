package secret

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"net/url"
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
	redactor := Redactor{whole: map[string]bool{}, fragments: NewFragments(values, slices.Concat(public.Names, public.Texts))}
	long := map[string]string{}
	for _, value := range values {
		for _, form := range echoes(value) {
			if form == "" || slices.Contains(public.Names, form) {
				continue
			}
			redactor.whole[form] = true
			if len(form) >= shortSecret {
				long[form] = resource.Mask
				continue
			}
			word := regexp.MustCompile(`(^|[^\pL\pN-])` + regexp.QuoteMeta(strings.ToValidUTF8(form, "?")) + `($|[^\pL\pN-])`)
			if !slices.ContainsFunc(public.Names, word.MatchString) {
				redactor.short = append(redactor.short, word)
			}
		}
	}
	forms := slices.Collect(maps.Keys(long))
	// The mask counts as a name, so that a text can be masked twice.
	for _, name := range append(slices.Clip(public.Names), resource.Mask) {
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(name, form) }) {
			long[name] = name
		}
	}
	redactor.long = longestFirst(long)
	return redactor
}

// echoes are the forms in which a service may give a value back.
func echoes(value string) []string {
	inJSON := func(text string) string { quoted := resource.Encode(text); return string(quoted[1 : len(quoted)-1]) }
	forms := []string{
		value, strings.TrimSpace(value), inJSON(value), inJSON(inJSON(value)), url.QueryEscape(value), url.PathEscape(value),
		strings.ToLower(value), strings.ToUpper(value),
	}
	if len(value) >= shortSecret {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	if fields, err := resource.Decode[resource.Fields]([]byte(value)); err == nil {
		resource.AnyString(fields, func(part string) bool {
			if len(part) >= shortSecret {
				forms = append(forms, part, inJSON(part))
			}
			return false
		})
	}
	return forms
}

// Text masks secrets and placeholders in a message.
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

// Value masks secrets and placeholders in a JSON value.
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
