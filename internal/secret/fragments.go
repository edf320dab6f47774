package secret

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"konverge/internal/resource"
)

// fragmentLength is how many bytes in a row a text must share with a secret to be taken for a part of it.
const fragmentLength = 16

// commonplace matches what many secrets share with values that are none: an ARN, a host (with
// the account of a queue's URL) and a PEM label. Masking those would break references to status.
var commonplace = regexp.MustCompile(`arn:aws[a-z-]*:[^\s"',;\\]+` +
	`|(?:[a-z][a-z0-9+]*://|@)[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:/\d{12})?/?` +
	`|[\w.-]+\.amazonaws\.com` +
	`|-----(?:BEGIN|END) [A-Z0-9 ]+-----`)

// Fragments recognises parts of secrets. AWS cuts long values short, quotes their
// start, and breaks or encodes them, after which no search for the whole finds them.
type Fragments struct {
	runs map[string]struct{}
}

// NewFragments indexes some secrets, less what they have in common with public texts.
func NewFragments(secrets, public []string) Fragments {
	f := Fragments{runs: map[string]struct{}{}}
	public = slices.Clone(public)
	for _, value := range secrets {
		for _, form := range reshapings(value) {
			for at := 0; at+fragmentLength <= len(form); at++ {
				f.runs[form[at:at+fragmentLength]] = struct{}{}
			}
		}
		for _, common := range commonplace.FindAllString(value, -1) {
			public = append(public, common, strings.ToLower(common))
		}
	}
	for _, text := range public {
		for at := 0; at+fragmentLength <= len(text); at++ {
			delete(f.runs, text[at:at+fragmentLength])
		}
	}
	return f
}

// Mask replaces each stretch of a text that is part of a secret.
func (f Fragments) Mask(text string) string {
	if len(f.runs) == 0 {
		return text
	}
	var out strings.Builder
	// All before done has been copied or masked.
	done := 0
	for at := 0; at+fragmentLength <= len(text); at++ {
		if _, found := f.runs[text[at:at+fragmentLength]]; !found {
			continue
		}
		start, end := wholeRunes(text, at, at+fragmentLength)
		if start > done || done == 0 {
			out.WriteString(text[done:start])
			out.WriteString(resource.Mask)
		}
		done = end
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// wholeRunes widens a range of bytes so that it splits no character.
func wholeRunes(text string, start, end int) (int, int) {
	for start > 0 && !utf8.RuneStart(text[start]) {
		start--
	}
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	return start, end
}
