package template

import (
	"slices"
	"strings"
	"unicode"
)

func outsideASCII(r rune) bool { return r > unicode.MaxASCII }

// Mangle is a text as GetTemplate and DescribeStacks may give it, with "?" for each character outside ASCII.
func Mangle(text string) string {
	return strings.Map(func(r rune) rune {
		if outsideASCII(r) {
			return '?'
		}
		return r
	}, text)
}

// MayBeMangled reports whether a text that AWS gave may stand for another.
func MayBeMangled(text string) bool {
	return strings.Contains(text, "?") && !strings.ContainsFunc(text, outsideASCII)
}

// Mangles reports whether a change of a value puts question marks for the characters outside ASCII in any of its words.
func Mangles(before, after string) bool {
	if !MayBeMangled(after) {
		return false
	}
	kept := words(after)
	return slices.ContainsFunc(words(before), func(word string) bool {
		return strings.ContainsFunc(word, outsideASCII) && slices.Contains(kept, Mangle(word))
	})
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"", r) })
}
