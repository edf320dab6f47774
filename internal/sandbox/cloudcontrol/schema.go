package cloudcontrol

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"konverge/internal/sandbox/wire"
)

// Schemas is a source of resource provider schemas.
type Schemas interface {
	TypeNames() []string
	Raw(typeName string) ([]byte, bool)
}

// Type is a parsed provider schema. It never changes.
type Type struct {
	Name      string
	doc       document
	root      *node
	validator func() (*jsonschema.Schema, error)
}

type document struct {
	Properties, Definitions         map[string]*node
	PrimaryIdentifier               []pointer
	AdditionalIdentifiers           [][]pointer
	ReadOnlyProperties              []pointer
	WriteOnlyProperties             []pointer
	CreateOnlyProperties            []pointer
	ConditionalCreateOnlyProperties []pointer
	Tagging                         struct{ TagProperty pointer }
	Handlers                        map[string]struct {
		Permissions   []string
		HandlerSchema struct{ Required []string }
	}
}

type node struct {
	Ref            string `json:"$ref"`
	Type           json.RawMessage
	Format         string
	Properties     map[string]*node
	Items          *node
	InsertionOrder *bool
	Default        any
	Enum           []any
	MaxLength      json.Number
}

// UnmarshalJSON treats a boolean schema, or a tuple, as one that says nothing.
func (n *node) UnmarshalJSON(data []byte) error {
	type plain node
	if data[0] != '{' {
		return nil
	}
	return wire.Unmarshal(data, (*plain)(n))
}

func (n *node) is(kind string) bool { return strings.Contains(string(n.Type), kind) }

// parsed holds types by the digest of their schema, because tests start many sandboxes.
var parsed sync.Map

func parseType(name string, raw []byte) (*Type, error) {
	digest := sha256.Sum256(append([]byte(name), raw...))
	if t, ok := parsed.Load(digest); ok {
		return t.(*Type), nil
	}
	t := &Type{Name: name, validator: sync.OnceValues(func() (*jsonschema.Schema, error) { return compile(raw) })}
	if err := wire.Unmarshal(raw, &t.doc); err != nil {
		return nil, fmt.Errorf("schema of %s: %w", name, err)
	}
	t.root = &node{Properties: t.doc.Properties}
	parsed.Store(digest, t)
	return t, nil
}

// Supports reports whether the type has a handler: create, read, update, delete or list.
func (t *Type) Supports(handler string) bool {
	_, ok := t.doc.Handlers[handler]
	return ok
}

// Provisioning returns the type's ProvisioningType.
func (t *Type) Provisioning() string {
	switch {
	case !t.Supports("create") || !t.Supports("read") || !t.Supports("delete"):
		return "NON_PROVISIONABLE"
	case !t.Supports("update"):
		return "IMMUTABLE"
	}
	return "FULLY_MUTABLE"
}

// Visible returns a copy of a stored model as a read returns it, without write-only values.
func (t *Type) Visible(m Model) Model { return without(m, t.doc.WriteOnlyProperties) }

// CreateOnlyChanges returns the create-only properties in which two models differ.
func (t *Type) CreateOnlyChanges(before, after Model) (changed []string) {
	before, after = without(before, t.doc.ReadOnlyProperties), without(after, t.doc.ReadOnlyProperties)
	for _, p := range t.doc.CreateOnlyProperties {
		if !same(p.values(before), p.values(after)) {
			changed = append(changed, p.String())
		}
	}
	return changed
}

func (t *Type) tagProperty() string {
	if p := t.doc.Tagging.TagProperty; p != nil {
		return p.last()
	}
	return "Tags"
}

// parts splits "AWS::SQS::Queue" into "SQS" and "Queue".
func (t *Type) parts() (service, resource string) {
	_, rest, _ := strings.Cut(t.Name, "::")
	service, resource, _ = strings.Cut(rest, "::")
	return service, resource
}

// resolve follows references. It never returns nil.
func (t *Type) resolve(n *node) *node {
	for hops := 0; n != nil && n.Ref != "" && hops < 16; hops++ {
		order := n.InsertionOrder
		if name, ok := strings.CutPrefix(n.Ref, "#/properties/"); ok {
			n = t.doc.Properties[name]
		} else {
			n = t.doc.Definitions[strings.TrimPrefix(n.Ref, "#/definitions/")]
		}
		if n != nil && order != nil {
			n = new(*n)
			n.InsertionOrder = order
		}
	}
	return cmp.Or(n, &node{})
}

func (t *Type) nodeAt(p pointer) *node {
	n := t.root
	for _, step := range p {
		if step == "*" {
			n = t.resolve(n.Items)
		} else {
			n = t.resolve(n.Properties[step])
		}
	}
	return n
}

// identifier joins the values of a key's properties; it is "" if one is missing.
func identifier(key []pointer, m Model) string {
	parts := make([]string, len(key))
	for i, p := range key {
		if parts[i] = p.text(m); parts[i] == "" {
			return ""
		}
	}
	return strings.Join(parts, "|")
}

// nameProperty returns the create-only property that names a resource, or "".
func (t *Type) nameProperty() string {
	_, resource := t.parts()
	for _, name := range []string{knownTypes[t.Name].name, resource + "Name", "Name"} {
		if p := (pointer{name}); among(t.doc.CreateOnlyProperties, p) && !among(t.doc.ReadOnlyProperties, p) && t.nodeAt(p).is("string") {
			return name
		}
	}
	return ""
}

// qualifiedName returns the resource's name, after those of the parents within which it is unique.
func (t *Type) qualifiedName(m Model) string {
	nameProperty := t.nameProperty()
	name, _ := m[nameProperty].(string)
	if known, ok := knownTypes[t.Name]; name == "" || ok && known.arn != "" {
		return name
	}
	for _, property := range slices.Sorted(maps.Keys(m)) {
		parent, _ := m[property].(string)
		refers := slices.ContainsFunc([]string{"Name", "Id", "Arn", "Identifier"}, func(s string) bool { return strings.HasSuffix(property, s) })
		if refers && parent != "" && property != nameProperty && !strings.Contains(strings.ToLower(property), "kms") &&
			among(slices.Concat(t.doc.CreateOnlyProperties, t.doc.ConditionalCreateOnlyProperties), pointer{property}) && !among(t.doc.ReadOnlyProperties, pointer{property}) {
			name = parent[strings.LastIndexAny(parent, ":/")+1:] + "/" + name
		}
	}
	return name
}

// uniqueKeys returns everything but the primary identifier that no two resources may share.
func (t *Type) uniqueKeys(m Model) (keys []string) {
	for _, key := range t.doc.AdditionalIdentifiers {
		if id := identifier(key, m); id != "" {
			keys = append(keys, fmt.Sprint(key, id))
		}
	}
	if name := t.qualifiedName(m); name != "" && t.generatesIdentifier() && !knownTypes[t.Name].sharedNames {
		keys = append(keys, "name "+name)
	}
	return keys
}

func (t *Type) generatesIdentifier() bool {
	return slices.ContainsFunc(t.doc.PrimaryIdentifier, func(p pointer) bool { return among(t.doc.ReadOnlyProperties, p) })
}
