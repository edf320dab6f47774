package diff

import (
	"slices"
	"strconv"
	"strings"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

// listDiff compares one list. A list is patched whole, because AWS may reorder
// it between a read and a patch.
type listDiff struct {
	*comparer
	field
	wanted, found []any
	// earlier and tried are each wanted element as it was last applied and attempted.
	earlier, tried []any
	pairs          map[[2]int]pairing
}

// pairing is a wanted element compared with a live one.
type pairing struct {
	target  any
	changes []Change
}

// fits is true when the two differ at most in what AWS does not return.
func (p pairing) fits() bool {
	return !slices.ContainsFunc(p.changes, func(c Change) bool { return !c.WriteOnly })
}

func elements(value any) []any {
	list, _ := value.([]any)
	return list
}

func (c *comparer) list(f field) any {
	l := &listDiff{comparer: c, field: f, wanted: elements(f.desired), found: elements(f.live), pairs: map[[2]int]pairing{}}
	l.earlier, l.tried = pairUp(l.wanted, elements(f.applied)), pairUp(l.wanted, elements(f.attempted))

	target, rest, hidden, differs := l.merge(l.match())
	if f.node.AttributeList() {
		kept, dropped := l.othersAttributes(rest)
		target, differs = append(target, kept...), differs || dropped
	} else if len(rest) > 0 {
		differs = true
	}
	if differs {
		c.note(f, target)
		// A value that is write-only and create-only shows in neither list.
		hidden = slices.DeleteFunc(hidden, func(change Change) bool { return change.Recreation != Always })
	} else if !f.path.Holds(c.WriteOnly) {
		return f.live
	}
	c.changes = append(c.changes, hidden...)
	return target
}

// merge builds the new list from the matched live elements and the unmatched
// wanted ones. rest is the unmatched live elements, and hidden the changes to
// write-only values.
func (l *listDiff) merge(matched []int) (target, rest []any, hidden []Change, differs bool) {
	used := make([]bool, len(l.found))
	var unmatched []any
	for i, j := range matched {
		if j >= 0 {
			used[j] = true
		} else {
			unmatched = append(unmatched, l.wanted[i])
		}
	}
	for j, item := range l.found {
		if !used[j] {
			rest = append(rest, item)
		}
	}
	differs = len(unmatched) > 0
	partners := pairUp(unmatched, rest)
	target = make([]any, len(l.wanted))
	for i, j := range matched {
		if j >= 0 {
			target[i], hidden = l.pair(i, j).target, append(hidden, l.pair(i, j).changes...)
			continue
		}
		target[i] = l.sendable(l.element(i, partners[0]))
		if l.path.Holds(l.WriteOnly) {
			_, changes := l.trial(l.element(i, partners[0]))
			hidden = append(hidden, slices.DeleteFunc(changes, func(c Change) bool { return !c.WriteOnly })...)
		}
		partners = partners[1:]
	}
	return target, rest, hidden, differs
}

func (l *listDiff) element(i int, live any) field {
	return field{
		path: l.path.Child(strconv.Itoa(i)), node: l.node.Element(), parent: &l.field,
		desired: l.wanted[i], applied: l.earlier[i], attempted: l.tried[i], live: live,
	}
}

func (l *listDiff) pair(i, j int) pairing {
	p, known := l.pairs[[2]int{i, j}]
	if known {
		return p
	}
	if (l.wanted[i] == nil) != (l.found[j] == nil) {
		return pairing{changes: []Change{{}}}
	}
	if p.target, p.changes = l.trial(l.element(i, l.found[j])); p.fits() {
		l.pairs[[2]int{i, j}] = p
	}
	return p
}

// match gives, for each wanted element, the index of its live one or -1.
func (l *listDiff) match() []int {
	matched := slices.Repeat([]int{-1}, len(l.wanted))
	if !l.node.Unordered() && !l.node.AttributeList() && !strings.HasSuffix(l.path[len(l.path)-1], "Tags") {
		for i := range min(len(l.wanted), len(l.found)) {
			if l.pair(i, i).fits() {
				matched[i] = i
			}
		}
		return matched
	}
	owner := slices.Repeat([]int{-1}, len(l.found))
	byText := indexByText(l.found)
	for i, item := range l.wanted {
		text := fingerprint(item)
		if equal := byText[text]; len(equal) > 0 && l.pair(i, equal[0]).fits() {
			matched[i], owner[equal[0]], byText[text] = equal[0], i, equal[1:]
		}
	}
	// Long lists, such as an IP set's, are of scalars, which that has settled.
	const longList = 500
	for i, item := range l.wanted {
		if matched[i] < 0 && (len(l.wanted) < longList || isObject(item)) {
			l.augment(i, matched, owner, make([]bool, len(l.found)))
		}
	}
	return matched
}

// augment finds a live element for a wanted one, moving others along if it has
// to. Taking the first that fits is not enough: an element that declares few
// fields fits many, and may take the only one that fits another.
func (l *listDiff) augment(i int, matched, owner []int, visited []bool) bool {
	for _, free := range []bool{true, false} {
		for j := range l.found {
			if visited[j] || (owner[j] < 0) != free || !l.pair(i, j).fits() {
				continue
			}
			visited[j] = true
			if free || l.augment(owner[j], matched, owner, visited) {
				matched[i], owner[j] = j, i
				return true
			}
		}
	}
	return false
}

// othersAttributes keeps the entries of an attribute list that the spec never
// named, and reports whether one that it stopped naming is still set.
func (l *listDiff) othersAttributes(rest []any) (kept []any, dropped bool) {
	for _, entry := range rest {
		name := attributeName(entry)
		switch {
		case slices.ContainsFunc(l.wanted, func(item any) bool { return attributeName(item) == name }):
		case slices.ContainsFunc(slices.Concat(elements(l.applied), elements(l.attempted)), func(item any) bool {
			return attributeName(item) == name && l.tookEffect(field{
				path: l.path.Child(schema.Every), node: l.node.Element(), parent: &l.field, attempted: item, live: entry,
			})
		}):
			dropped = true
		default:
			kept = append(kept, entry)
		}
	}
	return kept, dropped
}

func attributeName(entry any) string {
	name := resource.Fields{}
	for _, key := range []string{"Key", "Name", "Namespace", "OptionName"} {
		if value := member(entry, key); value != nil {
			name[key] = value
		}
	}
	if len(name) == 0 {
		return fingerprint(entry)
	}
	return fingerprint(name)
}

func indexByText(list []any) map[string][]int {
	index := make(map[string][]int, len(list))
	for i, item := range list {
		text := fingerprint(item)
		index[text] = append(index[text], i)
	}
	return index
}

// pairUp gives, for each element of a list, the element of another version of
// the list that it most likely is, or nil: an equal one, else the most alike.
func pairUp(list, other []any) []any {
	partners := make([]any, len(list))
	if len(other) == 0 {
		return partners
	}
	taken := make([]bool, len(other))
	byText := indexByText(other)
	for i, item := range list {
		text := fingerprint(item)
		if equal := byText[text]; len(equal) > 0 {
			partners[i], taken[equal[0]], byText[text] = other[equal[0]], true, equal[1:]
		}
	}
	type candidate struct{ i, j, likeness int }
	var candidates []candidate
	for i, item := range list {
		for j := 0; j < len(other) && partners[i] == nil && isObject(item); j++ {
			if taken[j] {
				continue
			}
			if score := likeness(item, other[j]); score > 0 || i == j && len(list) == len(other) {
				candidates = append(candidates, candidate{i, j, score})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.likeness - a.likeness })
	for _, c := range candidates {
		if partners[c.i] == nil && !taken[c.j] {
			partners[c.i], taken[c.j] = other[c.j], true
		}
	}
	return partners
}

// likeness counts the fields, at any depth, in which two objects agree. One
// that names the element counts for more than the rest.
func likeness(a, b any) int {
	fields, _ := a.(resource.Fields)
	score := 0
	for name, value := range fields {
		switch other := member(b, name); {
		case isObject(value):
			score += likeness(value, other)
		case !identical(value, other):
		case name == "Key" || name == "Id" || strings.HasSuffix(strings.ToLower(name), "name"):
			score += 10
		default:
			score++
		}
	}
	return score
}
