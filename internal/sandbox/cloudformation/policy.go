package cloudformation

import (
	"encoding/json"
	"path"
	"slices"

	"konverge/internal/sandbox/wire"
)

const maxPolicy = 16384

type stackPolicy struct {
	Statement []struct {
		Effect                                   string
		Action, NotAction, Resource, NotResource patterns
		Condition                                map[string]struct{ ResourceType patterns }
	}
}

// patterns is a string or a list of them.
type patterns []string

func (p *patterns) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(p))
}

func (p patterns) match(value string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, _ := path.Match(pattern, value)
		return matched || pattern == "*"
	})
}

func parsePolicy(body string) (policy stackPolicy, err error) {
	if json.Unmarshal([]byte(body), &policy) != nil || len(policy.Statement) == 0 || len(body) > maxPolicy {
		return policy, wire.Invalid("Error validating stack policy: Invalid stack policy")
	}
	return policy, nil
}

// permits applies the stack policy. Once there is one, what it does not allow is denied.
func (st *stack) permits(action string, m *member) error {
	if st.policy == "" {
		return nil
	}
	policy, err := parsePolicy(st.policy)
	name, allowed, denied := "LogicalResourceId/"+m.logicalID, false, false
	for _, s := range policy.Statement {
		applies := (s.Action.match(action) || s.NotAction != nil && !s.NotAction.match(action)) &&
			(s.Resource.match(name) || s.NotResource != nil && !s.NotResource.match(name))
		for _, condition := range s.Condition {
			applies = applies && condition.ResourceType.match(m.declared.Type)
		}
		allowed, denied = allowed || applies && s.Effect == "Allow", denied || applies && s.Effect == "Deny"
	}
	if denied || !allowed {
		return reason("Action denied by stack policy: it does not allow " + action + " on " + name)
	}
	return err
}

func (s *Service) setStackPolicy(r *wire.Request, in *struct{ StackName, StackPolicyBody string }) (none, error) {
	st, err := s.find(r, in.StackName)
	if err != nil {
		return none{}, err
	}
	if st.busy() || st.status == deleted {
		return none{}, wire.Invalid("SetStackPolicy cannot be called when stack is in the %s state.", st.status)
	}
	if _, err = parsePolicy(in.StackPolicyBody); err == nil {
		st.policy = in.StackPolicyBody
	}
	return none{}, err
}

type policyOutput struct {
	StackPolicyBody string `xml:",omitempty"`
}

func (s *Service) getStackPolicy(r *wire.Request, in *struct{ StackName string }) (policyOutput, error) {
	st, err := s.find(r, in.StackName)
	if err != nil {
		return policyOutput{}, err
	}
	return policyOutput{st.policy}, nil
}

type protectionInput struct {
	StackName                   string
	EnableTerminationProtection bool
}

func (s *Service) updateTerminationProtection(r *wire.Request, in *protectionInput) (stackRef, error) {
	st, err := s.find(r, in.StackName)
	switch {
	case err != nil:
		return stackRef{}, err
	case st.parent != nil:
		return stackRef{}, wire.Invalid("Termination protection cannot be updated on the nested stack %s. Update its root stack.", st.id)
	case st.in(deleted, "DELETE_IN_PROGRESS"):
		return stackRef{}, wire.Invalid("Termination protection cannot be updated when stack is in the %s state.", st.status)
	}
	st.protected = in.EnableTerminationProtection
	return stackRef{st.id}, nil
}
