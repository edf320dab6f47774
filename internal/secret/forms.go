package secret

import (
	"encoding/base64"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"konverge/internal/resource"
)

// echoes are the forms in which a service may give a whole value back.
func echoes(value string) []string {
	forms := append(escapings(value),
		strings.TrimSpace(value), url.QueryEscape(value), url.PathEscape(value), strings.ToLower(value), strings.ToUpper(value))
	if len(value) >= shortSecret {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	if fields, err := resource.Decode[resource.Fields]([]byte(value)); err == nil {
		resource.AnyString(fields, func(part string) bool {
			if len(part) >= shortSecret {
				forms = append(forms, escapings(part)...)
			}
			return false
		})
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// escapings are a value, and the ways in which it is written between quotes. Handlers are
// written in several languages, and the JSON of each escapes other characters.
func escapings(value string) []string {
	escaped := inJSON(value)
	quoted := strconv.Quote(value)
	return []string{
		value, escaped, inJSON(escaped), quoted[1 : len(quoted)-1], html.EscapeString(value),
		strings.ReplaceAll(escaped, "/", `\/`),
		withUnicodeEscapes(escaped, func(r rune) bool { return r >= utf8.RuneSelf }),
		withUnicodeEscapes(escaped, func(r rune) bool { return strings.ContainsRune("<>&", r) }),
		withUnicodeEscapes(escaped, func(r rune) bool { return strings.ContainsRune("<>&='", r) }),
	}
}

func inJSON(text string) string {
	quoted := resource.Encode(text)
	return string(quoted[1 : len(quoted)-1])
}

func withUnicodeEscapes(text string, escapes func(rune) bool) string {
	var out strings.Builder
	for _, r := range text {
		if !escapes(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// reshapings are the forms of a value of which AWS may give back a part.
func reshapings(value string) []string {
	words := strings.Fields(value)
	forms := append(echoes(value), strings.Join(words, ""), strings.Join(words, " "))
	// Base64 works in threes, so a value inside a longer text is encoded in one of three ways.
	for skipped := range min(3, len(value)) {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value[skipped:])))
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// pieces are the lines of some values, and their items if they are lists. AWS may quote one alone,
// as for a CommaDelimitedList parameter. Those that are long enough to be fragments are left out.
func pieces(values []string) []string {
	var found []string
	for _, value := range values {
		for piece := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '\n' || r == ',' }) {
			piece = strings.TrimSpace(piece)
			if len(piece) >= shortSecret && len(piece) < fragmentLength {
				found = append(found, piece)
			}
		}
	}
	return found
}
