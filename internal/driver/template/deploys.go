package template

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// Deploys reports whether a parameter's value can reach a resource or an output. One that only Rules
// check cannot, such as the CDK's bootstrap version. It is true if the text cannot be read.
func Deploys(body []byte, parameter string) bool {
	var doc struct {
		Conditions yaml.Node `yaml:"Conditions"`
		Resources  yaml.Node `yaml:"Resources"`
		Outputs    yaml.Node `yaml:"Outputs"`
	}
	if len(body) == 0 || yaml.Unmarshal(body, &doc) != nil {
		return true
	}
	one := map[string]bool{parameter: true}
	return mentions(&doc.Conditions, one) || mentions(&doc.Resources, one) || mentions(&doc.Outputs, one)
}

// HasTransform reports whether a template may run a macro.
func HasTransform(body []byte) bool {
	var doc struct {
		Transform yaml.Node `yaml:"Transform"`
	}
	unread := yaml.Unmarshal(body, &doc) != nil
	return unread || !doc.Transform.IsZero() || bytes.Contains(body, []byte("Fn::Transform")) || bytes.Contains(body, []byte("!Transform"))
}
