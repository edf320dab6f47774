package sample

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

const (
	// Below optionalDepth only required fields are made.
	optionalDepth = 4
	maxDepth      = 24
)

type generator struct {
	t    *schema.Type
	rand *rand.Rand
}

func pick[T any](g *generator, choices []T) T { return choices[g.rand.IntN(len(choices))] }

// value makes a value that the node accepts, or gives nil.
func (g *generator) value(node *schema.Node, path schema.Path) any {
	if node == nil {
		return g.word(8)
	}
	tries := 1
	if len(node.OneOf)+len(node.AnyOf)+len(node.Dependencies) > 0 || node.UniqueItems {
		tries = 5
	}
	for range tries {
		if len(path) > maxDepth {
			break
		}
		if value := g.plain(g.choose(node), path); value != nil && node.Accepts(value) && unambiguous(node, value) {
			return value
		}
	}
	return nil
}

func unambiguous(node *schema.Node, value any) bool {
	return len(node.OneOf) == 0 || len(slices.DeleteFunc(slices.Clone(node.OneOf), func(n *schema.Node) bool { return !n.Accepts(value) })) == 1
}

// choice is a node's keywords, joined with those of one of its alternatives.
type choice struct {
	schema.Keywords
	// rivals are fields that belong to the alternatives not taken.
	rivals []string
}

func (g *generator) choose(node *schema.Node) choice {
	c := choice{Keywords: node.Keywords}
	parts := slices.Clone(node.AllOf)
	for _, alternatives := range [][]*schema.Node{node.AnyOf, node.OneOf} {
		if len(alternatives) > 0 {
			parts = append(parts, pick(g, alternatives))
		}
	}
	for _, alternative := range node.OneOf {
		c.rivals = append(c.rivals, alternative.Required...)
	}
	for _, part := range parts {
		c.join(g.choose(part))
	}
	return c
}

func (c *choice) join(other choice) {
	c.rivals = slices.Concat(c.rivals, other.rivals)
	c.Required = slices.Concat(c.Required, other.Required)
	c.Properties = maps.Clone(c.Properties)
	for name, field := range other.Properties {
		if c.Properties == nil {
			c.Properties = map[string]*schema.Node{}
		}
		if c.Properties[name] == nil || len(field.Enum) > 0 || field.Const != nil {
			c.Properties[name] = field
		}
	}
	if len(other.Type) > 0 {
		c.Type = other.Type
	}
	if len(other.Enum) > 0 {
		c.Enum = other.Enum
	}
	if len(other.PatternProperties) > 0 {
		c.PatternProperties = other.PatternProperties
	}
	c.Const, c.Items = cmp.Or(other.Const, c.Const), cmp.Or(other.Items, c.Items)
	c.Pattern, c.Format = cmp.Or(other.Pattern, c.Pattern), cmp.Or(other.Format, c.Format)
	c.MinLength, c.MaxLength = max(other.MinLength, c.MinLength), cmp.Or(other.MaxLength, c.MaxLength)
	c.MinItems, c.MaxItems = max(other.MinItems, c.MinItems), cmp.Or(other.MaxItems, c.MaxItems)
	c.Minimum, c.Maximum = cmp.Or(other.Minimum, c.Minimum), cmp.Or(other.Maximum, c.Maximum)
	c.MinProperties = max(other.MinProperties, c.MinProperties)
}

func (g *generator) plain(c choice, path schema.Path) any {
	switch is := func(name string) bool { return slices.Contains(c.Type, name) }; {
	case c.Const != nil:
		return c.Const
	case len(c.Enum) > 0:
		return pick(g, c.Enum)
	case is(schema.Object), len(c.Type) == 0 && len(c.Properties)+len(c.PatternProperties) > 0:
		return g.object(c, path)
	case is(schema.Array), len(c.Type) == 0 && c.Items != nil:
		return g.list(c, path)
	case is(schema.Integer), is(schema.Number):
		return g.number(c)
	case is(schema.Boolean):
		return g.rand.IntN(2) == 0
	}
	return g.text(c.Keywords)
}

func (g *generator) number(c choice) any {
	least, noLeast := c.Minimum.Float64()
	most, noMost := c.Maximum.Float64()
	if noLeast != nil || least < 1 && (noMost != nil || most > 1) {
		least = 1
	}
	if noMost != nil {
		most = least + 100
	}
	least = min(least, most)
	step, err := c.MultipleOf.Float64()
	if err != nil || step < 1 {
		step = 1
	}
	value := (math.Ceil(least/step) + float64(g.rand.IntN(int(min((most-least)/step, 50))+1))) * step
	return json.Number(strconv.FormatFloat(min(value, most), 'f', -1, 64))
}

func (g *generator) list(c choice, path schema.Path) any {
	count := max(c.MinItems, 1)
	if len(path) < optionalDepth {
		count += g.rand.IntN(2)
	}
	if c.MaxItems != nil {
		count = min(count, int(*c.MaxItems))
	}
	list := []any{}
	seen := map[string]bool{}
	for try := 0; len(list) < count && try < count+3*c.MinItems; try++ {
		item := g.value(c.Items, path.Child(schema.Every))
		identity := resource.Digest(item)
		if fields, ok := item.(resource.Fields); ok && fields["Key"] != nil {
			identity = resource.Digest(fields["Key"])
		}
		if item != nil && !seen[identity] {
			list, seen[identity] = append(list, item), true
		}
	}
	return list
}

func (g *generator) object(c choice, path schema.Path) any {
	fields := resource.Fields{}
	add := func(name string) bool {
		if fields[name] == nil {
			value := g.value(c.Properties[name], path.Child(name))
			if value == nil {
				return false
			}
			fields[name] = value
		}
		return true
	}
	for _, name := range c.Required {
		if !add(name) {
			return nil
		}
	}
	optional := slices.Sorted(maps.Keys(c.Properties))
	g.rand.Shuffle(len(optional), func(i, j int) { optional[i], optional[j] = optional[j], optional[i] })
	extra := 0
	for _, name := range optional {
		at := path.Child(name)
		full := c.MaxProperties != nil && float64(len(fields)) >= *c.MaxProperties
		if full || fields[name] != nil || slices.Contains(c.rivals, name) || at.Covered(g.t.ReadOnly) || at.Covered(g.t.Deprecated) {
			continue
		}
		if (len(fields) < c.MinProperties || g.essential(at) || g.wants(at, extra)) && add(name) {
			extra++
		}
	}
	if len(c.Properties) == 0 {
		g.fillMap(fields, c, path)
	}
	return fields
}

// essential is true for a name that the user gives, and for a tag's key and value.
func (g *generator) essential(path schema.Path) bool {
	tags, taggable := g.t.TagPath()
	return path.Holds(g.t.PrimaryIdentifier) || taggable && len(path) > len(tags) && tags.Covers(path)
}

func (g *generator) wants(path schema.Path, taken int) bool {
	tags, _ := g.t.TagPath()
	switch {
	case len(path) > optionalDepth:
		return false
	case path.Holds(g.t.WriteOnly), slices.Equal(path, tags):
		return g.rand.IntN(2) == 0
	}
	return taken < 3 && g.rand.IntN(2) == 0
}

func (g *generator) fillMap(fields resource.Fields, c choice, path schema.Path) {
	key, values := schema.Keywords{}, c.AdditionalProperties.Values
	if patterns := slices.Sorted(maps.Keys(c.PatternProperties)); len(patterns) > 0 {
		key.Pattern = pick(g, patterns)
		values = c.PatternProperties[key.Pattern]
	} else if c.AdditionalProperties.Forbidden {
		return
	}
	for range max(c.MinProperties, 1) {
		name, _ := g.text(key).(string)
		if value := g.value(values, path.Child(name)); value != nil && name != "" && !strings.HasPrefix(name, "aws:") {
			fields[name] = value
		}
	}
}
