package diff

import "konverge/internal/resource"

// empties reports whether a change leaves empty a list or a map that has something in it.
func (f field) empties() bool {
	// A map changes key by key, so its emptying shows as the removal of each.
	if f.desired == nil && f.parent != nil {
		return isEmpty(f.parent.desired)
	}
	return emptied(f.live, f.desired)
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case resource.Fields:
		return len(value) == 0
	}
	return false
}

// emptied looks at any depth, and into JSON that is held as text.
func emptied(before, after any) bool {
	before, after = asStructure(before), asStructure(after)
	if isEmpty(after) {
		return (isList(before) || isObject(before)) && !isEmpty(before)
	}
	switch before := before.(type) {
	case resource.Fields:
		for name, value := range before {
			if emptied(value, member(after, name)) {
				return true
			}
		}
	case []any:
		for i, element := range before {
			if emptied(element, successor(element, i, elements(after))) {
				return true
			}
		}
	}
	return false
}

func asStructure(value any) any {
	text, isText := value.(string)
	if !isText {
		return value
	}
	parsed, _ := resource.Decode[any]([]byte(text))
	return parsed
}

// successor is what an element of a list has become. AWS may reorder a list, so it is the
// candidate that has the most members in common with it or, of equals, the one in its place.
func successor(element any, place int, candidates []any) (best any) {
	if !isObject(element) && !isList(element) {
		return nil
	}
	most := -1
	for i, candidate := range candidates {
		common := 0
		for _, name := range keysOf(element) {
			if identical(member(element, name), member(candidate, name)) {
				common++
			}
		}
		winsTie := common == most && i == place
		if common > most || winsTie {
			best, most = candidate, common
		}
	}
	return best
}
