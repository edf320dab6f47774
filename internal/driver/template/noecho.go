package template

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// NoEcho is what CloudFormation gives for the value of a NoEcho parameter.
const NoEcho = "****"

// Parameter is one that a template declares.
type Parameter struct {
	NoEcho  bool
	Default string
}

// Parameters reads a template's. It is nil if the text cannot be read.
func Parameters(body []byte) map[string]Parameter {
	var doc struct {
		Parameters map[string]struct {
			NoEcho  string    `yaml:"NoEcho"`
			Default yaml.Node `yaml:"Default"`
		} `yaml:"Parameters"`
	}
	if len(body) == 0 || yaml.Unmarshal(body, &doc) != nil {
		return nil
	}
	declared := map[string]Parameter{}
	for name, p := range doc.Parameters {
		declared[name] = Parameter{p.NoEcho != "" && !strings.EqualFold(p.NoEcho, "false"), p.Default.Value}
	}
	return declared
}

// Uses are the places in a template that some parameters reach.
type Uses struct {
	// Properties are top-level ones, and Metadata, as "Logical.Name".
	Properties, Outputs map[string]bool
	// Passed are the parameters of nested stacks, by logical id.
	Passed map[string][]string
}

// NewUses returns none.
func NewUses() Uses { return Uses{map[string]bool{}, map[string]bool{}, map[string][]string{}} }

// Trace adds where the parameters go in a template, and reports whether its text could be read.
func (u Uses) Trace(body []byte, parameters map[string]bool) bool {
	var doc struct {
		Resources map[string]struct {
			Properties map[string]yaml.Node `yaml:"Properties"`
			Metadata   yaml.Node            `yaml:"Metadata"`
		} `yaml:"Resources"`
		Outputs map[string]struct {
			Value yaml.Node `yaml:"Value"`
		} `yaml:"Outputs"`
	}
	if len(body) == 0 || yaml.Unmarshal(body, &doc) != nil {
		return false
	}
	for name, output := range doc.Outputs {
		u.Outputs[name] = u.Outputs[name] || mentions(&output.Value, parameters)
	}
	for id, declared := range doc.Resources {
		u.Properties[id+".Metadata"] = u.Properties[id+".Metadata"] || mentions(&declared.Metadata, parameters)
		for name, value := range declared.Properties {
			u.Properties[id+"."+name] = u.Properties[id+"."+name] || mentions(&value, parameters)
		}
		given := declared.Properties["Parameters"].Content
		for i := 0; i+1 < len(given); i += 2 {
			if mentions(given[i+1], parameters) {
				u.Passed[id] = append(u.Passed[id], given[i].Value)
			}
		}
	}
	return true
}

// mentions errs on the side of hiding: any text that is a parameter's name counts.
func mentions(node *yaml.Node, parameters map[string]bool) bool {
	for name := range parameters {
		if node.Value == name || strings.Contains(node.Value, "${") && strings.Contains(node.Value, name) {
			return true
		}
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey && mentions(child, parameters) {
			return true
		}
	}
	return false
}
