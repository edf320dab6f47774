package cloudformation

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/wire"
)

const (
	hookConfigType = "AWS::CloudFormation::HookTypeConfig"
	hookOff        = `{"CloudFormationConfiguration":{"HookConfiguration":{"TargetStacks":"NONE","FailureMode":"FAIL","Properties":{}}}}`
)

// Judge stands in for a hook's rules or code. It returns what is wrong with a target, or "".
type Judge func(hook, typeName string, properties cloudcontrol.Model) string

// hook is when a hook runs, and what its failure does.
type hook struct {
	Alias, HookStatus, FailureMode string
	// A HookTypeConfig has one of these in place of HookStatus.
	HookInvocationStatus, TargetStacks string
	TargetOperations                   []string
	TargetFilters                      struct {
		TargetNames, Actions []string
		Targets              []struct{ TargetName, Action string }
	}
	StackFilters struct {
		FilteringCriteria      string
		StackNames, StackRoles *struct{ Include, Exclude []string }
	}
}

func (s *Service) standBehindHooks() {
	for _, name := range []string{"GuardHook", "LambdaHook"} {
		s.Resources.SetQuirk("AWS::CloudFormation::"+name, func(_ *cloudcontrol.Store, _, r *cloudcontrol.Resource) error {
			if r != nil {
				r.Properties["HookArn"] = extensionARN(r.Account, r.Region, "hook", property(r, "Alias"))
			}
			return nil
		})
	}
	s.Resources.SetManner(hookConfigType, cloudcontrol.Manner{Upserts: true, Stays: true})
	s.Resources.SetQuirk(hookConfigType, func(store *cloudcontrol.Store, before, r *cloudcontrol.Resource) error {
		if r == nil {
			store.Amend(before.Target, before.Identifier, func(m cloudcontrol.Model) { m["Configuration"] = hookOff })
			return nil
		}
		e, _ := s.extensionAt(cmp.Or(property(r, "TypeArn"), extensionARN(r.Account, r.Region, "hook", property(r, "TypeName"))))
		if e == nil {
			return refusal("GeneralServiceException", "The hook cannot be found")
		}
		p := r.Properties
		p["TypeArn"], p["TypeName"], p["ConfigurationAlias"] = e.arn, e.name, "default"
		p["ConfigurationArn"] = strings.Replace(e.arn, ":type/", ":type-configuration/", 1) + "/default"
		return nil
	})
}

func (s *Service) enabledHooks(account, region string) (hooks []hook) {
	for _, typeName := range []string{"AWS::CloudFormation::GuardHook", "AWS::CloudFormation::LambdaHook", hookConfigType} {
		for _, r := range s.Resources.List(cloudcontrol.Target{Account: account, Region: region, TypeName: typeName}) {
			var h hook
			var config struct {
				CloudFormationConfiguration struct{ HookConfiguration *hook }
			}
			config.CloudFormationConfiguration.HookConfiguration, h.Alias = &h, property(&r, "TypeName")
			// What cannot be read enables nothing.
			if typeName == hookConfigType {
				_ = wire.Unmarshal([]byte(property(&r, "Configuration")), &config)
			} else {
				_ = wire.Unmarshal(wire.Marshal(r.Properties), &h)
			}
			if h.HookStatus == "ENABLED" || h.HookInvocationStatus == "ENABLED" || h.TargetStacks == "ALL" {
				hooks = append(hooks, h)
			}
		}
	}
	return hooks
}

func anyMatches(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(pattern, text); return ok })
}

func (h hook) covers(operation, action, typeName string, st *stack) bool {
	filters := h.TargetFilters
	listed := func(t struct{ TargetName, Action string }) bool {
		return anyMatches([]string{t.TargetName}, typeName) && t.Action == action
	}
	switch {
	case !slices.Contains(h.TargetOperations, operation) && (h.TargetOperations != nil || operation != "RESOURCE"),
		filters.TargetNames != nil && !anyMatches(filters.TargetNames, typeName),
		filters.Actions != nil && !slices.Contains(filters.Actions, action),
		filters.Targets != nil && !slices.ContainsFunc(filters.Targets, listed):
		return false
	case st == nil:
		return true
	}
	var verdicts []bool
	for value, filter := range map[string]*struct{ Include, Exclude []string }{st.name: h.StackFilters.StackNames, st.role: h.StackFilters.StackRoles} {
		if filter != nil {
			verdicts = append(verdicts, (filter.Include == nil || anyMatches(filter.Include, value)) && !anyMatches(filter.Exclude, value))
		}
	}
	if h.StackFilters.FilteringCriteria == "ANY" && verdicts != nil {
		return slices.Contains(verdicts, true)
	}
	return !slices.Contains(verdicts, false)
}

func (s *Service) runHooks(at cloudcontrol.Target, operation, action string, st *stack, properties cloudcontrol.Model) (results []cloudcontrol.HookResult) {
	if s.Judge == nil {
		return nil
	}
	for _, h := range s.enabledHooks(at.Account, at.Region) {
		if h.covers(operation, action, at.TypeName, st) {
			if message := s.Judge(h.Alias, at.TypeName, properties); message != "" {
				results = append(results, cloudcontrol.HookResult{Name: h.Alias, Message: message, Blocks: h.FailureMode == "FAIL"})
			}
		}
	}
	return results
}

// CloudControlHooks implements cloudcontrol.Hooks.
func (s *Service) CloudControlHooks(at cloudcontrol.Target, action string, properties cloudcontrol.Model) []cloudcontrol.HookResult {
	return s.runHooks(at, "CLOUD_CONTROL", action, nil, properties)
}

// passHooks runs the hooks of a resource or, for a nil member, of the whole stack.
func (o *operation) passHooks(st *stack, m *member, action string) error {
	subject, operation := event{LogicalID: st.name, PhysicalID: st.id, ResourceType: stackType}, "STACK"
	at, properties := st.target("STACK"), cloudcontrol.Model{"Template": st.body}
	if m != nil {
		subject, operation = event{LogicalID: m.logicalID, ResourceType: m.declared.Type}, "RESOURCE"
		at, properties = st.target(m.declared.Type), m.properties
	}
	results := o.runHooks(at, operation, action, st, properties)
	for _, result := range results {
		subject.ResourceStatus, subject.HookType, subject.HookStatus = action+"_IN_PROGRESS", result.Name, "HOOK_COMPLETE_FAILED"
		if subject.HookStatusReason, subject.HookFailureMode = "Hook failed with message: "+result.Message, "WARN"; result.Blocks {
			subject.HookFailureMode = "FAIL"
		}
		o.log(st, subject)
	}
	if failure := cloudcontrol.HookFailure(results); failure != "" {
		return reason(failure)
	}
	return nil
}
