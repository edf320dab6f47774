// Package iam evaluates identity, trust and bucket policies.
package iam

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Decision is the outcome of an evaluation. Of several, the greatest wins.
type Decision int

// The outcomes.
const (
	NotAllowed Decision = iota
	Allowed
	Denied
)

// Keys holds the values of condition keys, by lower-case name.
type Keys map[string][]string

// Access is one action on one resource.
type Access struct {
	Action, Resource, Region string
	Keys                     Keys
}

// Policy is a list of statements.
type Policy []Statement

// Statement is one statement of a policy document.
type Statement struct {
	Sid                   string
	Effect                string
	Principal             principals
	Action, NotAction     List
	Resource, NotResource List
	Condition             map[string]map[string]List
}

// List is a policy element that may be written as one scalar or as several.
type List []string

// UnmarshalJSON implements json.Unmarshaler.
func (l *List) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		items = []json.RawMessage{data}
	}
	for _, item := range items {
		text := string(item)
		if item[0] == '"' || item[0] == '{' || item[0] == '[' {
			if err := json.Unmarshal(item, &text); err != nil {
				return err
			}
		}
		*l = append(*l, text)
	}
	return nil
}

type principals map[string]List

func (p *principals) UnmarshalJSON(data []byte) error {
	if string(data) == `"*"` {
		*p = principals{"AWS": {"*"}}
		return nil
	}
	return json.Unmarshal(data, (*map[string]List)(p))
}

// UnmarshalJSON reads a policy document, and refuses one that it could not evaluate.
func (p *Policy) UnmarshalJSON(data []byte) error {
	var document struct{ Statement json.RawMessage }
	if err := json.Unmarshal(data, &document); err != nil {
		return err
	}
	if bytes.HasPrefix(document.Statement, []byte("{")) {
		document.Statement = fmt.Appendf(nil, "[%s]", document.Statement)
	}
	decoder := json.NewDecoder(bytes.NewReader(document.Statement))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode((*[]Statement)(p)); err != nil {
		return fmt.Errorf("policy statement: %w", err)
	}
	for _, s := range *p {
		if s.Effect != "Allow" && s.Effect != "Deny" || len(s.Action)+len(s.NotAction) == 0 {
			return fmt.Errorf("a policy statement needs an Action and an Effect of Allow or Deny")
		}
		if err := checkConditions(s.Condition); err != nil {
			return err
		}
	}
	return nil
}

// Decide evaluates the policy for one access by who.
func (p Policy) Decide(who *Principal, access Access) Decision {
	decision := NotAllowed
	for _, s := range p {
		if !s.applies(who, access) {
			continue
		}
		if s.Effect == "Deny" {
			return Denied
		}
		decision = Allowed
	}
	return decision
}

// TrustsService reports whether a trust policy admits an AWS service.
func (p Policy) TrustsService(service string) bool {
	return slices.ContainsFunc(p, func(s Statement) bool {
		return s.Effect == "Allow" && slices.Contains(s.Principal["Service"], service)
	})
}

func (s Statement) applies(who *Principal, access Access) bool {
	action := func(pattern string) bool { return Match(strings.ToLower(pattern), strings.ToLower(access.Action)) }
	resource := func(pattern string) bool { return Match(pattern, access.Resource) }
	return covers(s.Action, s.NotAction, action) && covers(s.Resource, s.NotResource, resource) &&
		(s.Principal == nil || slices.ContainsFunc(s.Principal["AWS"], who.isNamedBy)) &&
		conditionsHold(s.Condition, who, access)
}

func covers(listed, excepted List, matches func(string) bool) bool {
	if listed != nil {
		return slices.ContainsFunc(listed, matches)
	}
	return !slices.ContainsFunc(excepted, matches)
}

// Match reports whether text fits a pattern in which * is any run of characters and ? any one.
func Match(pattern, text string) bool {
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
