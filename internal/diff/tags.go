package diff

import (
	"maps"
	"slices"
	"strings"

	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// tags compares tags key by key, in either shape. Tags that others added stay.
// So do those that begin "aws:", which are AWS's: it refuses a request that adds or drops one.
func (c *comparer) tags(f field) any {
	keyField, valueField := c.TagFields()
	wanted, applied, tried, found := byKey(f.desired, keyField), byKey(f.applied, keyField), byKey(f.attempted, keyField), byKey(f.live, keyField)
	target := maps.Clone(found)
	before := len(c.changes)
	for _, key := range keysOf(wanted, applied, tried) {
		tag := field{path: f.path.Child(key), desired: wanted[key], live: found[key]}
		switch {
		case isSystemTag(key), tag.path.Covered(c.ignore):
			continue
		case tag.desired != nil && sameTag(tag.desired, tag.live):
			continue
		case tag.desired != nil && tag.live == nil && c.createOnly(f.path) && identical(tag.desired, applied[key]):
			continue
		case tag.desired != nil:
			target[key] = tag.desired
		case tag.live == nil, c.createOnly(f.path), applied[key] == nil && !sameTag(tried[key], tag.live):
			continue
		default:
			delete(target, key)
		}
		tag.desired, tag.live = tagValue(tag.desired, keyField, valueField), tagValue(tag.live, keyField, valueField)
		c.note(tag, tag.desired)
	}
	if len(c.changes) == before {
		return f.live
	}
	return rebuildTags(target, keyField, f.node)
}

func isSystemTag(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }

func byKey(tags any, keyField string) resource.Fields {
	indexed := resource.Fields{}
	if fields, ok := tags.(resource.Fields); ok {
		maps.Copy(indexed, fields)
	}
	for _, tag := range elements(tags) {
		if key, ok := manifest.Text(member(tag, keyField)); ok {
			indexed[key] = tag
		}
	}
	return indexed
}

// sameTag compares map values, or the declared fields of list elements. AWS
// may leave out an empty value.
func sameTag(wanted, found any) bool {
	fields, isElement := wanted.(resource.Fields)
	if !isElement || found == nil {
		return found != nil && equalJSON(wanted, found, true)
	}
	for name, value := range fields {
		if live := member(found, name); !equalJSON(value, live, true) && (live != nil || !isZero(value)) {
			return false
		}
	}
	return fields["Value"] != nil || isZero(member(found, "Value"))
}

// tagValue is what a change shows of a tag: its value, unless it has more.
func tagValue(tag any, keyField, valueField string) any {
	if slices.ContainsFunc(keysOf(tag), func(name string) bool { return name != keyField && name != valueField }) || !isObject(tag) {
		return tag
	}
	if value := member(tag, valueField); value != nil {
		return value
	}
	return ""
}

// rebuildTags leaves an empty list or map where the schema allows one: some
// handlers take a missing property to mean that tags are to stay.
func rebuildTags(tags resource.Fields, keyField string, node *schema.Node) any {
	if keyField == "" {
		if len(tags) == 0 && node.MinProperties > 0 {
			return nil
		}
		return tags
	}
	list := []any{}
	for _, key := range keysOf(tags) {
		list = append(list, tags[key])
	}
	if len(list) == 0 && node.MinItems > 0 {
		return nil
	}
	return list
}
