// Package template reads CloudFormation templates and evaluates their intrinsic functions.
package template

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"konverge/internal/sandbox/wire"
)

// Template is a template with its functions in their long form, not yet evaluated.
type Template struct {
	Description string
	Transform   any
	Parameters  map[string]Parameter
	Mappings    map[string]map[string]map[string]any
	Conditions  map[string]any
	Globals     map[string]map[string]any
	Resources   map[string]Resource
	Outputs     map[string]Output
}

// Parameter is a declared parameter.
type Parameter struct {
	Type, AllowedPattern string
	Default              *Text
	AllowedValues        []Text
	MinValue, MaxValue   json.Number
	NoEcho               Text
}

// Resource is a declared resource.
type Resource struct {
	Type, Condition                                string
	Properties, Metadata                           map[string]any
	DependsOn, DeletionPolicy, UpdateReplacePolicy any
}

// Output is a declared output.
type Output struct {
	Description, Condition string
	Value, Export          any
}

// Text is a scalar of any type, as CloudFormation does not tell 1 from "1".
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if strings.ContainsRune(`"{[`, rune(data[0])) {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = Text(data)
	return nil
}

// Parse reads a template in YAML or JSON.
func Parse(source []byte) (*Template, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(source, &root); err != nil {
		return nil, err
	}
	if len(root.Content) == 0 {
		return nil, fmt.Errorf("the template is empty")
	}
	document, err := convert(root.Content[0])
	if err != nil {
		return nil, err
	}
	var t Template
	if err := wire.Unmarshal(wire.Marshal(document), &t); err != nil {
		return nil, err
	}
	if len(t.Resources) == 0 {
		return nil, fmt.Errorf("the template has no Resources")
	}
	return &t, nil
}

func convert(n *yaml.Node) (value any, err error) {
	switch n.Kind {
	case yaml.AliasNode:
		return nil, fmt.Errorf("line %d: YAML aliases are not allowed in CloudFormation templates", n.Line)
	case yaml.MappingNode:
		object := map[string]any{}
		for i := 0; i < len(n.Content) && err == nil; i += 2 {
			object[n.Content[i].Value], err = convert(n.Content[i+1])
		}
		value = object
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = convert(n.Content[i])
		}
		value = list
	default:
		value = scalar(n)
	}
	switch name := strings.TrimPrefix(n.Tag, "!"); {
	case name == "" || name[0] == '!':
		return value, err
	case name == "Ref" || name == "Condition":
		return map[string]any{name: value}, err
	default:
		return map[string]any{"Fn::" + name: value}, err
	}
}

func scalar(n *yaml.Node) any {
	switch {
	case n.Tag == "!!null":
		return nil
	case n.Tag == "!!bool":
		return strings.EqualFold(n.Value, "true")
	case (n.Tag == "!!int" || n.Tag == "!!float") && json.Valid([]byte(n.Value)):
		return json.Number(n.Value)
	}
	return n.Value
}

// Bind checks the given parameters and adds the defaults of the rest.
func (t *Template) Bind(given map[string]string) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, ok := t.Parameters[name]; !ok {
			return nil, fmt.Errorf("the template has no parameter %s", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Parameters)) {
		p := t.Parameters[name]
		value, ok := given[name]
		if !ok && p.Default == nil {
			return nil, fmt.Errorf("the parameter %s must have a value", name)
		} else if !ok {
			value = string(*p.Default)
		}
		if why := p.refuses(value); why != "" {
			return nil, fmt.Errorf("the parameter %s must %s", name, why)
		}
		values[name] = value
	}
	return values, nil
}

func (p Parameter) isList() bool { return strings.Contains(p.Type, "List") }

func (p Parameter) refuses(value string) (why string) {
	if p.isList() {
		return ""
	}
	if p.AllowedValues != nil && !slices.Contains(p.AllowedValues, Text(value)) {
		return fmt.Sprintf("be one of %v", p.AllowedValues)
	}
	if matched, err := regexp.MatchString("^(?:"+p.AllowedPattern+")$", value); p.AllowedPattern != "" && err == nil && !matched {
		return "match the pattern " + p.AllowedPattern
	}
	if p.Type != "Number" {
		return ""
	}
	n, err := json.Number(value).Float64()
	if err != nil {
		return "be a number"
	}
	if low, err := p.MinValue.Float64(); err == nil && n < low {
		return "be a number not less than " + p.MinValue.String()
	}
	if high, err := p.MaxValue.Float64(); err == nil && n > high {
		return "be a number not greater than " + p.MaxValue.String()
	}
	return ""
}
