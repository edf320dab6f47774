package stack

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/resource"
)

// dropsAlerts reports whether a change set leaves a stack without the topics or the rollback triggers that it has.
func (s *session) dropsAlerts(live *types.Stack, wanted spec) bool {
	if live == nil {
		return false
	}
	setsTopics := wanted.NotificationARNs != nil || s.sentBefore("NotificationARNs")
	if setsTopics && len(live.NotificationARNs) > 0 && len(wanted.NotificationARNs) == 0 {
		return true
	}
	setsTriggers := wanted.RollbackConfiguration != nil || s.sentBefore("RollbackConfiguration")
	return setsTriggers && hasTriggers(live.RollbackConfiguration) && !hasTriggers(wanted.RollbackConfiguration)
}

func hasTriggers(c *types.RollbackConfiguration) bool { return c != nil && len(c.RollbackTriggers) > 0 }

// allowsAll reports whether a stack policy, however it is spelled, forbids no update.
func allowsAll(policy string) bool {
	document, _ := resource.Decode[resource.Fields]([]byte(policy))
	var allowed []any
	for _, item := range asList(document["Statement"]) {
		statement, _ := item.(resource.Fields)
		if statement["Effect"] != "Allow" {
			return false
		}
		everywhere := includes(asList(statement["Resource"]), "*") || includes(asList(statement["Resource"]), "LogicalResourceId/*")
		if everywhere && statement["Condition"] == nil {
			allowed = append(allowed, asList(statement["Action"])...)
		}
	}
	eachAction := includes(allowed, "Update:Modify") && includes(allowed, "Update:Replace") && includes(allowed, "Update:Delete")
	return eachAction || includes(allowed, "Update:*") || includes(allowed, "*")
}

// asList reads a policy's element, which may be one value or a list.
func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func includes(list []any, text string) bool { return slices.Contains(list, any(text)) }
