package schema

import (
	"maps"

	"konverge/internal/manifest"
	"konverge/internal/resource"
)

func init() {
	quirks["AWS::SSM::Parameter"] = quirk{
		reshape: reshapeParameter,
		finish:  finishParameter,
		moves:   []move{{Path{"ParameterName"}, Path{"Name"}}},
		toSpec: func(model resource.Fields) resource.Fields {
			spec := maps.Clone(model)
			renameKey(spec, "Name", "ParameterName")
			return spec
		},
	}
}

func reshapeParameter(shape *Node) {
	longest := 2048.0
	delete(shape.Properties, "Name")
	shape.Required = []string{"ParameterName", "Type"}
	shape.allow("Type", "SecureString")
	maps.Copy(shape.Properties, map[string]*Node{
		"ParameterName": {Keywords: Keywords{Type: typeList{String}, MinLength: 1, MaxLength: &longest}},
		"Value": {Keywords: Keywords{
			Type: typeList{String, Array}, Items: anyText, Description: "Required. A StringList may be a list.",
		}},
		"ValueFrom": {Keywords: Keywords{Description: "Not supported: use a ${{ secret:NAME }} reference in value."}},
		"KmsKeyId":  text("Not supported: Cloud Control cannot create a SecureString."),
		"Overwrite": {Keywords: Keywords{Type: typeList{Boolean}, Description: "Has no effect: use the adopt annotation."}},
	})
}

func finishParameter(b *binder, bound *Bound) {
	model := bound.Model
	if model["Type"] == "SecureString" {
		b.fail(CodeUnsupported, b.origin(Path{"Type"}), "Cloud Control cannot create a SecureString; declare a "+
			"SecretsManagerSecret, or create the parameter yourself and read it with ${{ ssm:/path }}")
	} else if key := model["KmsKeyId"]; key != nil && key != "" {
		b.fail(CodeUnsupported, b.origin(Path{"KmsKeyId"}), "applies only to a SecureString, which Cloud Control cannot create; remove it")
	}
	if model["Overwrite"] == true {
		b.warn(CodeUnsupported, b.origin(Path{"Overwrite"}),
			`has no effect; to take over an existing parameter, annotate it with aws.konfig.io/adopt: "true"`)
	}
	switch value := model["Value"]; {
	case model["ValueFrom"] != nil:
		b.fail(CodeUnsupported, b.origin(Path{"ValueFrom"}), "reads a Kubernetes Secret; use value: ${{ secret:NAME#key }} instead")
	case value == nil:
		b.fail(manifest.CodeMissingField, b.origin(Path{"Value"}), "is required")
	case typeOf(value) == Array:
		if model["Value"] = joinList(value); model["Type"] == "String" || typeOf(model["Value"]) != String {
			b.fail(manifest.CodeInvalidValue, b.origin(Path{"Value"}), "a list needs type: StringList, and items without commas")
		}
	}
	renameKey(model, "ParameterName", "Name")
	for _, name := range []string{"ValueFrom", "KmsKeyId", "Overwrite"} {
		delete(model, name)
	}
}
