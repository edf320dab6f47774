package diff

import (
	"slices"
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
	pairs          map[[2]int]outcome
}

// fits is true when a wanted element and a live one differ at most in what AWS does not return.
func (o outcome) fits() bool {
	return !slices.ContainsFunc(o.changes, func(c Change) bool { return !c.WriteOnly })
}

func elements(value any) []any {
	list, _ := value.([]any)
	return list
}

func (c *comparer) newListDiff(f field) *listDiff {
	l := &listDiff{comparer: c, field: f, wanted: elements(f.desired), found: elements(f.live), pairs: map[[2]int]outcome{}}
	l.earlier = pairUp(l.wanted, elements(f.applied))
	l.tried = pairUp(l.wanted, elements(f.attempted))
	return l
}

func (c *comparer) list(f field) any {
	l := c.newListDiff(f)
	matched := l.match()
	target, inside := l.merge(matched)
	others, extra := l.splitOthers(l.unmatched(matched))
	target = append(target, others...)
	addedByAWS, extra := c.addedByAWS(f, extra)

	if len(extra) > 0 || slices.Contains(matched, -1) {
		c.note(f, target)
		// A value that is write-only and create-only shows in neither list.
		c.changes = append(c.changes, slices.DeleteFunc(inside.changes, func(change Change) bool { return change.Recreation != Always })...)
		return target
	}
	l.noteForms(matched, addedByAWS, inside.rewritten)
	if !f.path.Holds(c.WriteOnly) {
		return f.live
	}
	c.changes = append(c.changes, inside.changes...)
	return target
}

// noteForms lists the whole list as rewritten, if it matches only in some known form.
func (l *listDiff) noteForms(matched []int, forms []resource.Form, inside []rewriting) {
	reordered := !slices.IsSorted(matched) && !l.orderIsFree()
	if !reordered && len(forms)+len(inside) == 0 {
		return
	}
	if reordered {
		forms = append(forms, reorderedForm(l.field))
	}
	for _, one := range inside {
		forms = append(forms, one.forms...)
	}
	l.noteForm(l.field, forms...)
}

// merge builds the new list from the matched live elements and the unmatched wanted ones.
// inside has the changes to write-only values, and the forms that the matches rest on.
func (l *listDiff) merge(matched []int) (target []any, inside findings) {
	var unmatched []any
	for i, j := range matched {
		if j < 0 {
			unmatched = append(unmatched, l.wanted[i])
		}
	}
	_, rest := l.splitChildren(l.field, l.unmatched(matched))
	partners := pairUp(unmatched, rest)
	target = make([]any, len(l.wanted))
	for i, j := range matched {
		if j >= 0 {
			pair := l.pair(i, j)
			target[i] = pair.target
			inside.changes = append(inside.changes, pair.changes...)
			inside.rewritten = append(inside.rewritten, pair.rewritten...)
			continue
		}
		element := l.element(i, partners[0])
		partners = partners[1:]
		target[i] = l.sendable(element)
		if l.path.Holds(l.WriteOnly) {
			inside.changes = append(inside.changes, slices.DeleteFunc(l.trial(element).changes, func(c Change) bool { return !c.WriteOnly })...)
		}
	}
	return target, inside
}

// unmatchedIndexes are those of the live elements that no wanted one has.
func (l *listDiff) unmatchedIndexes(matched []int) []int {
	used := make([]bool, len(l.found))
	for _, j := range matched {
		if j >= 0 {
			used[j] = true
		}
	}
	var free []int
	for j := range l.found {
		if !used[j] {
			free = append(free, j)
		}
	}
	return free
}

func (l *listDiff) unmatched(matched []int) []any {
	var items []any
	for _, j := range l.unmatchedIndexes(matched) {
		items = append(items, l.found[j])
	}
	return items
}

// splitOthers separates, of the live elements that the spec does not have, those that are others' to keep from the extra ones.
func (l *listDiff) splitOthers(items []any) (others, extra []any) {
	if l.node.AttributeList() {
		return l.othersAttributes(items)
	}
	return l.splitChildren(l.field, items)
}

func (l *listDiff) element(i int, live any) field {
	element := l.field.element(i, l.wanted[i], live)
	element.applied = l.earlier[i]
	element.attempted = l.tried[i]
	return element
}

func (l *listDiff) pair(i, j int) outcome {
	pair, known := l.pairs[[2]int{i, j}]
	if known {
		return pair
	}
	if (l.wanted[i] == nil) != (l.found[j] == nil) {
		return outcome{findings: findings{changes: []Change{{}}}}
	}
	pair = l.trial(l.element(i, l.found[j]))
	if pair.fits() {
		l.pairs[[2]int{i, j}] = pair
	}
	return pair
}

// orderIsFree reports whether the list's order means nothing, so that not even an edit of it is a change.
func (l *listDiff) orderIsFree() bool {
	isTags := strings.HasSuffix(l.path[len(l.path)-1], "Tags")
	return isTags || l.node.Unordered() || l.node.AttributeList() || len(l.childrenIn(l.field)) > 0
}

// match gives, for each wanted element, the index of its live one or -1.
func (l *listDiff) match() []int {
	if l.orderIsFree() {
		return l.matchInAnyOrder()
	}
	matched := l.matchInOrder()
	if slices.Contains(matched, -1) && l.reordersItself(l.field) && !l.onlyOrderEdited() {
		return l.matchInAnyOrder()
	}
	return matched
}

func (l *listDiff) onlyOrderEdited() bool {
	return l.edited(l.field) && slices.Equal(asSet(l.desired, fingerprint), asSet(l.applied, fingerprint))
}

// matchInOrder goes by position, passing over the items that AWS has added.
func (l *listDiff) matchInOrder() []int {
	matched := slices.Repeat([]int{-1}, len(l.wanted))
	for i, j := 0, 0; i < len(l.wanted) && j < len(l.found); j++ {
		if l.pair(i, j).fits() {
			matched[i] = j
		} else if added, _ := l.addedByAWS(l.field, l.found[j:j+1]); len(added) > 0 {
			continue
		}
		i++
	}
	return matched
}

func (l *listDiff) matchInAnyOrder() []int {
	matched := slices.Repeat([]int{-1}, len(l.wanted))
	owner := slices.Repeat([]int{-1}, len(l.found))
	byText := indexByText(l.found)
	for i, item := range l.wanted {
		text := fingerprint(item)
		if equal := byText[text]; len(equal) > 0 && l.pair(i, equal[0]).fits() {
			matched[i] = equal[0]
			owner[equal[0]] = i
			byText[text] = equal[1:]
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
// named. dropped are those that it stopped naming and that are still set.
func (l *listDiff) othersAttributes(rest []any) (kept, dropped []any) {
	for _, entry := range rest {
		name := attributeName(entry)
		switch {
		case slices.ContainsFunc(l.wanted, func(item any) bool { return attributeName(item) == name }):
		case slices.ContainsFunc(slices.Concat(elements(l.applied), elements(l.attempted)), func(item any) bool {
			return attributeName(item) == name && l.tookEffect(field{
				path: l.path.Child(schema.Every), node: l.node.Element(), parent: &l.field, attempted: item, live: entry,
			})
		}):
			dropped = append(dropped, entry)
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
