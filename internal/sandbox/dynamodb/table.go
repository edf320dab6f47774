package dynamodb

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"konverge/internal/sandbox/wire"
)

const (
	maxItemBytes  = 400 * 1024
	maxHashBytes  = 2048
	maxRangeBytes = 1024
)

// Definition describes a table in the terms that CreateTable and CloudFormation share.
type Definition struct {
	TableName              string
	AttributeDefinitions   []struct{ AttributeName, AttributeType string }
	KeySchema              KeySchema
	GlobalSecondaryIndexes []IndexDefinition `json:",omitempty"`
}

// KeySchema is a partition key, then perhaps a sort key.
type KeySchema []struct{ AttributeName, KeyType string }

// IndexDefinition describes a global secondary index.
type IndexDefinition struct {
	IndexName  string
	KeySchema  KeySchema
	Projection struct {
		ProjectionType   string
		NonKeyAttributes []string `json:",omitempty"`
	}
}

type table struct {
	Definition
	arn       string
	created   time.Time
	types     map[string]string // of key attributes
	primary   *index
	secondary []*index
}

// index keeps items in key order. The table itself is an index without a name.
type index struct {
	name      string
	keys      []string // partition key, then any sort key
	order     []string // keys, then those of the table's that break ties
	projected []path   // nil for all attributes
	tree      *btree.BTreeG[entry]
}

// entry is an item, or a position between items when only the start of key is given.
type entry struct {
	key   []*Value
	after bool // the position follows every key that it starts
	item  Item
}

func less(a, b entry) bool {
	for i := range min(len(a.key), len(b.key)) {
		if order, _ := compare(a.key[i], b.key[i]); order != 0 {
			return order < 0
		}
	}
	rank := func(e entry) int {
		switch {
		case e.item != nil:
			return 1
		case e.after:
			return 2
		}
		return 0
	}
	return rank(a) < rank(b)
}

func newTable(definition Definition) (*table, error) {
	t := &table{Definition: definition, types: map[string]string{}}
	for _, attribute := range definition.AttributeDefinitions {
		t.types[attribute.AttributeName] = attribute.AttributeType
	}
	used := map[string]bool{}
	for _, def := range slices.Concat([]IndexDefinition{{KeySchema: definition.KeySchema}}, definition.GlobalSecondaryIndexes) {
		x := &index{name: def.IndexName, tree: btree.NewBTreeG(less)}
		for i, key := range def.KeySchema {
			if i > 1 || key.KeyType != []string{"HASH", "RANGE"}[i] || t.types[key.AttributeName] == "" {
				return nil, fmt.Errorf("key %s must be defined in AttributeDefinitions, with HASH before RANGE", key.AttributeName)
			}
			x.keys = append(x.keys, key.AttributeName)
			used[key.AttributeName] = true
		}
		if len(x.keys) == 0 {
			return nil, fmt.Errorf("a KeySchema is missing")
		}
		t.add(x, def)
	}
	if len(used) != len(t.types) {
		return nil, fmt.Errorf("AttributeDefinitions names an attribute that no key uses")
	}
	return t, nil
}

func (t *table) add(x *index, def IndexDefinition) {
	x.order = slices.Clone(x.keys)
	if t.primary == nil {
		t.primary = x
		return
	}
	for _, name := range t.primary.keys {
		if !slices.Contains(x.order, name) {
			x.order = append(x.order, name)
		}
	}
	if def.Projection.ProjectionType != "ALL" {
		for _, name := range slices.Concat(x.order, def.Projection.NonKeyAttributes) {
			x.projected = append(x.projected, path{{name: name}})
		}
	}
	t.secondary = append(t.secondary, x)
}

// entry places an item in the index; ok is false if it lacks one of the keys.
func (x *index) entry(item Item) (e entry, ok bool) {
	e = entry{item: item, key: make([]*Value, len(x.order))}
	for i, name := range x.order {
		if e.key[i] = item[name]; e.key[i] == nil {
			return e, false
		}
	}
	return e, true
}

func (x *index) replace(before, after Item) {
	if e, ok := x.entry(before); ok {
		x.tree.Delete(e)
	}
	if e, ok := x.entry(project(after, x.projected)); ok {
		x.tree.Set(e)
	}
}

func (x *index) keyOf(item Item) Item {
	key := Item{}
	for _, name := range x.order {
		key[name] = item[name]
	}
	return key
}

func (t *table) get(key Item) Item {
	e, _ := t.primary.entry(key)
	found, _ := t.primary.tree.Get(e)
	return found.item
}

// checkKey checks that key holds the index's keys and nothing else.
func (t *table) checkKey(x *index, key Item) error {
	if err := key.normalize(0); err != nil {
		return err
	}
	mismatch := func(name string) bool { return key[name].kind() != t.types[name] }
	if len(key) != len(x.order) || slices.ContainsFunc(x.order, mismatch) {
		return wire.Invalid("The provided key element does not match the schema")
	}
	return t.checkKeyValues(x, key)
}

func (t *table) checkKeyValues(x *index, item Item) error {
	for i, name := range x.keys {
		switch value, limit := item[name], []int{maxHashBytes, maxRangeBytes}[i]; {
		case value == nil && x == t.primary:
			return invalidParameter("Missing the key %s in the item", name)
		case value == nil:
		case value.kind() != t.types[name]:
			return invalidParameter("Type mismatch for key %s expected: %s actual: %s", name, t.types[name], value.kind())
		case value.text() == "":
			return invalidParameter("The AttributeValue for a key attribute cannot contain an empty value. Key: %s", name)
		case value.size() > limit:
			return invalidParameter("Size of key %s has exceeded the maximum size limit of %d bytes", name, limit)
		}
	}
	return nil
}

func (t *table) checkItem(item Item) error {
	for _, x := range append([]*index{t.primary}, t.secondary...) {
		if err := t.checkKeyValues(x, item); err != nil {
			return err
		}
	}
	if item.size() > maxItemBytes {
		return wire.Invalid("Item size has exceeded the maximum allowed size")
	}
	return nil
}
