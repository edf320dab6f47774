package schema

import (
	"maps"
	"slices"
	"strings"

	"konverge/internal/manifest"
	"konverge/internal/resource"
)

// outputFields are the spec's flat outputLocation. The model keeps them under
// S3Location, with "Output" before each name.
var outputFields = []string{"S3BucketName", "S3KeyPrefix", "S3Region"}

func init() {
	q := quirk{reshape: reshapeAssociation, finish: finishAssociation, toSpec: associationToSpec}
	for _, name := range outputFields {
		q.moves = append(q.moves, move{Path{"OutputLocation", name}, Path{"OutputLocation", "S3Location", "Output" + name}})
	}
	quirks["AWS::SSM::Association"] = q
}

func reshapeAssociation(shape *Node) {
	shape.Required = slices.DeleteFunc(shape.Required, func(name string) bool { return name == "Name" })
	shape.Properties["DocumentRef"] = object("The document to run, in place of name.", map[string]*Node{
		"Name":         text("An SSMDocument in the same namespace."),
		"DocumentName": text("A document's name in AWS."),
	})
	shape.Properties["Parameters"] = &Node{Keywords: Keywords{
		Type:                 typeList{Object},
		Description:          "The document's parameters, each a string or a list of strings.",
		AdditionalProperties: additional{Values: &Node{Keywords: Keywords{Type: typeList{String, Array}, Items: anyText}}},
	}}
	if nested := shape.Properties["OutputLocation"].Field("S3Location"); nested != nil {
		fields := map[string]*Node{"S3Location": nested}
		for _, name := range outputFields {
			if field := nested.Field("Output" + name); field != nil {
				fields[name] = field
			}
		}
		shape.Properties["OutputLocation"] = object("Where the output of each run goes.", fields)
	}
}

func finishAssociation(b *binder, bound *Bound) {
	model := bound.Model
	b.chooseDocument(bound)
	b.nestOutputLocation(model)
	parameters, _ := model["Parameters"].(resource.Fields)
	for name, value := range parameters {
		if typeOf(value) == String {
			parameters[name] = []any{value}
		}
	}
	schedule, _ := model["ScheduleExpression"].(string)
	if model["ApplyOnlyAtCronInterval"] == true && strings.HasPrefix(strings.ToLower(strings.TrimSpace(schedule)), "rate") {
		b.fail(manifest.CodeInvalidValue, b.origin(Path{"ApplyOnlyAtCronInterval"}), "needs a cron(...) schedule; AWS refuses it with a rate")
	}
	if model["InstanceId"] != nil {
		b.warn(CodeDeprecated, b.origin(Path{"InstanceId"}), "is deprecated; use targets with the key InstanceIds")
	}
}

func (b *binder) chooseDocument(bound *Bound) {
	ref, _ := bound.Model["DocumentRef"].(resource.Fields)
	at := b.origin(Path{"DocumentRef"})
	delete(bound.Model, "DocumentRef")
	given := slices.DeleteFunc([]any{bound.Model["Name"], ref["Name"], ref["DocumentName"]}, func(v any) bool { return v == nil })
	switch name, _ := ref["Name"].(string); {
	case len(given) == 0:
		b.fail(manifest.CodeMissingField, b.origin(Path{"Name"}), "is required, unless documentRef names the document")
	case len(given) > 1:
		b.fail(manifest.CodeInvalidValue, at, "give only one of name, documentRef.name and documentRef.documentName")
	case ref["Name"] == nil:
		bound.Model["Name"] = given[0]
	case manifest.ValidName(name):
		bound.DocumentRef = name
	default:
		b.fail(manifest.CodeInvalidValue, b.origin(Path{"DocumentRef", "Name"}),
			"must be the metadata.name of an SSMDocument; use documentName for a name in AWS")
	}
}

func (b *binder) nestOutputLocation(model resource.Fields) {
	location, _ := model["OutputLocation"].(resource.Fields)
	nested := resource.Fields{}
	for _, name := range outputFields {
		if value, ok := location[name]; ok {
			nested["Output"+name] = value
		}
	}
	if len(nested) == 0 {
		return
	}
	if location["S3Location"] != nil {
		b.fail(manifest.CodeInvalidValue, b.origin(Path{"OutputLocation", "S3Location"}), "cannot be combined with the fields beside it")
	}
	model["OutputLocation"] = resource.Fields{"S3Location": nested}
}

func associationToSpec(model resource.Fields) resource.Fields {
	found, _ := Path{"OutputLocation", "S3Location"}.Get(model)
	nested, _ := found.(resource.Fields)
	if len(nested) == 0 {
		return model
	}
	flat := maps.Clone(nested)
	for _, name := range outputFields {
		renameKey(flat, "Output"+name, name)
	}
	return with(model, Path{"OutputLocation"}, flat)
}

// Expand spells as a reference what a kind lets a spec say in its own way: an
// association's documentRef.name. A spec with a mistake there is left for Bind.
func Expand(kind string, spec resource.Fields) resource.Fields {
	if kind != "SSMAssociation" {
		return spec
	}
	var field, document string
	for name, value := range spec {
		if strings.EqualFold(name, "name") && value != nil {
			return spec
		}
		if ref, ok := value.(resource.Fields); ok && strings.EqualFold(name, "documentRef") && len(ref) == 1 {
			for key, value := range ref {
				if text, _ := manifest.Text(value); strings.EqualFold(key, "name") && manifest.ValidName(text) {
					field, document = name, text
				}
			}
		}
	}
	if field == "" {
		return spec
	}
	expanded := maps.Clone(spec)
	expanded[field] = resource.Fields{"documentName": "${{ SSMDocument/" + document + ".status.name }}"}
	return expanded
}
