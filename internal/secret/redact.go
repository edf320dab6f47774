package secret

import (
	"context"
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

	long  *strings.Replacer
	short []*regexp.Regexp
	whole map[string]bool
}

// Redactor reads every pinned secret that is still to be had. public is text
// that anybody can see, such as a name. A secret that happens to occur in it is
// not masked there, which would only show what the secret is.
func (v *Vault) Redactor(ctx context.Context, public ...string) (Redactor, error) {
	redactor, long := Redactor{whole: map[string]bool{}}, map[string]string{}
	for _, id := range slices.Sorted(maps.Keys(v.earlier)) {
		_, err := v.value(ctx, id)
		if err != nil && !lost(err) {
			return Redactor{}, err
		}
		redactor.Blind = redactor.Blind || err != nil && !errors.Is(err, errMissing)
	}
	for _, value := range v.values {
		for _, form := range echoes(value) {
			if form == "" || slices.Contains(public, form) {
				continue
			}
			redactor.whole[form] = true
			if len(form) >= shortSecret {
				long[form] = resource.Mask
				continue
			}
			word := regexp.MustCompile(`(^|[^\pL\pN-])` + regexp.QuoteMeta(strings.ToValidUTF8(form, "?")) + `($|[^\pL\pN-])`)
			if !slices.ContainsFunc(public, word.MatchString) {
				redactor.short = append(redactor.short, word)
			}
		}
	}
	secrets := slices.Collect(maps.Keys(long))
	for _, text := range public {
		if slices.ContainsFunc(secrets, func(form string) bool { return strings.Contains(text, form) }) {
			long[text] = text
		}
	}
	redactor.long = longestFirst(long)
	return redactor, nil
}

// echoes are the forms in which a service may give a value back.
func echoes(value string) []string {
	inJSON := func(text string) string { quoted := resource.Encode(text); return string(quoted[1 : len(quoted)-1]) }
	forms := []string{
		value, strings.TrimSpace(value), inJSON(value), inJSON(inJSON(value)), url.QueryEscape(value), url.PathEscape(value),
		strings.ToLower(value), strings.ToUpper(value),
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
