package template

import "go.yaml.in/yaml/v3"

// Retained are the logical ids of the resources that a template keeps when its stack is deleted.
// A policy that a function gives does not count, since it may come out as Delete.
func Retained(body []byte) map[string]bool {
	var doc struct {
		Resources map[string]struct {
			DeletionPolicy yaml.Node `yaml:"DeletionPolicy"`
		} `yaml:"Resources"`
	}
	if yaml.Unmarshal(body, &doc) != nil {
		return nil
	}
	retained := map[string]bool{}
	for id, declared := range doc.Resources {
		policy := declared.DeletionPolicy
		keeps := policy.Value == "Retain" || policy.Value == "RetainExceptOnCreate"
		retained[id] = keeps && policy.ShortTag() == "!!str"
	}
	return retained
}
