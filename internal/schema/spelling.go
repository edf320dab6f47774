package schema

import (
	"cmp"
	"slices"
	"strings"

	"konverge/internal/resource"
)

// The kinds whose specs are not a Cloud Control type's properties.
const (
	KindCloudControl = "CloudControlResource"
	KindStack        = "CloudFormationStack"
	KindStackSet     = "CloudFormationStackSet"
)

const providerRef = "ProviderRef"

var renamedServices = map[string]string{
	"ElasticLoadBalancingV2": "ELBv2",
	"ElasticLoadBalancing":   "ELB",
	"ApplicationAutoScaling": "AppAutoScaling",
	"CertificateManager":     "ACM",
	"KinesisFirehose":        "Firehose",
	"OpenSearchService":      "OpenSearch",
	"StepFunctions":          "SFN",
	"ServiceDiscovery":       "CloudMap",
	"AmazonMQ":               "MQ",
	"Events":                 "EventBridge",
	"SSO":                    "SSOAdmin",
	"APS":                    "Prometheus",
	"Oam":                    "OAM",
}

// KindOf is the kind of a type: SQSQueue for AWS::SQS::Queue. It is "" for a
// name that does not have three parts.
func KindOf(typeName string) string {
	parts := strings.Split(typeName, "::")
	if len(parts) != 3 {
		return ""
	}
	return cmp.Or(renamedServices[parts[1]], parts[1]) + parts[2]
}

// FieldName spells a property as a spec does: dbName for DBName.
func FieldName(property string) string {
	run := 0
	for run < len(property) && 'A' <= property[run] && property[run] <= 'Z' {
		run++
	}
	if run > 1 && run < len(property) && 'a' <= property[run] && property[run] <= 'z' {
		run--
	}
	return strings.ToLower(property[:run]) + property[run:]
}

// Spec copies a model into a spec's spelling. Map keys and free-form JSON stay
// as they are.
func (t *Type) Spec(model resource.Fields) resource.Fields {
	if toSpec := quirks[t.Name].toSpec; toSpec != nil {
		model = toSpec(model)
	}
	spec := make(resource.Fields, len(model))
	for name, value := range model {
		if name == providerRef {
			spec["cfn"+providerRef] = spell(value, t.Root.Field(name))
		} else {
			spec[FieldName(name)] = spell(value, t.Shape().Field(name))
		}
	}
	return spec
}

func spell(value any, node *Node) any {
	switch value := value.(type) {
	case resource.Fields:
		spelled := make(resource.Fields, len(value))
		for name, child := range value {
			if field := node.Field(name); field != nil {
				spelled[FieldName(name)] = spell(child, field)
			} else {
				spelled[name] = spell(child, node.Values())
			}
		}
		return spelled
	case []any:
		spelled := make([]any, len(value))
		for i, item := range value {
			spelled[i] = spell(item, node.Element())
		}
		return spelled
	}
	return value
}

func spellPath(path Path, node *Node) Path {
	spelled := slices.Clone(path)
	for i, segment := range path {
		if node.Field(segment) != nil {
			spelled[i] = FieldName(segment)
		}
		node = node.Child(segment)
	}
	return spelled
}

// SpecPath is a model's path as a spec spells it, with dots and no "spec.".
func (t *Type) SpecPath(path Path) string {
	for _, move := range t.moves() {
		if move.model.Covers(path) {
			path = slices.Concat(move.spec, path[len(move.model):])
			break
		}
	}
	return spellPath(path, t.Shape()).String()
}

// ModelPath finds a dotted spec path, in any case and with or without "spec.",
// in the model. A list with no index stands for all its elements, and what
// follows the tag property is a tag's key. A CloudControlResource's path may
// begin with "desiredState.".
func (t *Type) ModelPath(dottedSpecPath string) (Path, bool) {
	segments := strings.Split(dottedSpecPath, ".")
	if _, declared := t.Root.Lookup("spec"); segments[0] == "spec" && len(segments) > 1 && (!declared || segments[1] == "spec") {
		segments = segments[1:]
	}
	if _, declared := t.Root.Lookup(segments[0]); !declared && len(segments) > 1 && strings.EqualFold(segments[0], "desiredState") {
		return t.findPath(t.Root, segments[1:])
	}
	path, ok := t.findPath(t.Shape(), segments)
	if !ok || path[0] == providerRef {
		return nil, false
	}
	for _, move := range t.moves() {
		if move.spec.Covers(path) {
			return slices.Concat(move.model, path[len(move.spec):]), true
		}
	}
	return path, t.Root.Field(path[0]) != nil
}

func (t *Type) findPath(node *Node, segments []string) (Path, bool) {
	var path Path
	for len(segments) > 0 {
		segment := segments[0]
		name, declared := node.Lookup(segment)
		switch {
		case declared:
		case len(path) == 0 && strings.EqualFold(segment, "tags") && t.tags.property != "":
			name = t.tags.property
		case len(path) > 0 && slices.Equal(path, t.tags.path) && segment != Every:
			return append(path, strings.Join(segments, ".")), true
		case node.Element() != nil && segment != Every && !isIndex(segment):
			path, node = append(path, Every), node.Element()
			if len(path) > len(segments)+32 { // A list of itself.
				return nil, false
			}
			continue
		case node.Element() != nil:
			name = segment
		case node.Values() != nil && !node.Values().Allows(Object) && !node.Values().Allows(Array):
			return append(path, strings.Join(segments, ".")), true
		case segment == "" || !node.Allows(Object) || node.view().closed && node.Values() == nil:
			return nil, false
		default:
			name = segment
		}
		path, node, segments = append(path, name), node.Child(name), segments[1:]
	}
	return path, true
}
