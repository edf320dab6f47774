package diff

import (
	"regexp"
	"slices"
	"strings"

	"konverge/internal/resource"
)

var accountRoot = regexp.MustCompile(`^arn:[a-z-]+:iam::([0-9]{12}):root$`)

// isPolicy recognises an IAM policy document. One is compared whole, since a
// key that somebody adds to a statement changes what the rest of it allows.
func isPolicy(value any) bool {
	statements := asList(member(value, "Statement"))
	return len(statements) > 0 && member(statements[0], "Effect") != nil
}

// samePolicy allows for the ways in which AWS rewrites a policy that it stores.
func samePolicy(wanted, found resource.Fields) bool {
	for _, name := range keysOf(wanted, found) {
		filledIn := wanted[name] == nil && (name == "Version" || name == "Id")
		if name != "Statement" && !filledIn && !equalJSON(wanted[name], found[name], true) {
			return false
		}
	}
	return slices.Equal(asSet(wanted["Statement"], canonicalStatement), asSet(found["Statement"], canonicalStatement))
}

func canonicalStatement(statement any) string {
	canonical := resource.Fields{}
	for _, name := range keysOf(statement) {
		switch value := member(statement, name); name {
		case "Action", "NotAction":
			canonical[name] = asSet(value, func(action any) string { return strings.ToLower(fingerprint(action)) })
		case "Principal", "NotPrincipal":
			if value == "*" {
				value = resource.Fields{"AWS": "*"}
			}
			canonical[name] = setsIn(value, func(principal any) string { return accountRoot.ReplaceAllString(fingerprint(principal), "$1") })
		default:
			if !isZero(value) {
				canonical[name] = setsIn(value, fingerprint)
			}
		}
	}
	return fingerprint(canonical)
}

// setsIn turns each scalar or list inside a value into a set.
func setsIn(value any, canonical func(any) string) any {
	if !isObject(value) {
		return asSet(value, canonical)
	}
	sets := resource.Fields{}
	for _, name := range keysOf(value) {
		sets[name] = setsIn(member(value, name), canonical)
	}
	return sets
}

// asSet reads one value as a list of one, and forgets order and repeats.
func asSet(value any, canonical func(any) string) []string {
	var set []string
	for _, item := range asList(value) {
		set = append(set, canonical(item))
	}
	slices.Sort(set)
	return slices.Compact(set)
}

func asList(value any) []any {
	if value == nil || isList(value) {
		return elements(value)
	}
	return []any{value}
}
