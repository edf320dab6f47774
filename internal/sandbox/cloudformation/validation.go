package cloudformation

import (
	"fmt"
	"slices"
	"strings"

	"konverge/internal/sandbox/wire"
)

const bucketType = "AWS::S3::Bucket"

// finding is what early validation says of one resource of a change set.
type finding struct {
	EventID                                                 string `xml:"EventId"`
	StackID                                                 string `xml:"StackId"`
	LogicalID                                               string `xml:"LogicalResourceId"`
	EventType, OperationType, ResourceType, Timestamp       string
	ValidationName, ValidationStatus, ValidationFailureMode string
	ValidationPath, ValidationStatusReason                  string

	// check is how the change set's StatusReason names the validation. It is "" for one that only warns.
	check string
}

func (cs *changeSet) note(m *member, f finding) {
	f.LogicalID, f.ResourceType = m.logicalID, m.declared.Type
	f.ValidationPath = "/Resources/" + m.logicalID + f.ValidationPath
	f.ValidationFailureMode = "FAIL"
	if f.check == "" {
		f.ValidationFailureMode = "WARN"
	}
	cs.findings = append(cs.findings, f)
}

// validateProperties finds the top-level properties that a type does not have.
func (s *Service) validateProperties(cs *changeSet, m *member) {
	t := s.kind(m.declared.Type)
	for _, name := range sortedKeys(m.properties) {
		if t != nil && t.Root.Field(name) == nil {
			cs.note(m, finding{
				check: "PropertyValidation", ValidationName: "PROPERTY_VALIDATION", ValidationPath: "/Properties",
				ValidationStatusReason: "Unsupported property [" + name + "]",
			})
		}
	}
}

// validateName finds a new resource whose name is taken.
func (s *Service) validateName(cs *changeSet, m *member) {
	if taken := s.Resources.Namesake(cs.stack.target(m.declared.Type), m.properties); taken != "" {
		cs.note(m, finding{
			check: "ResourceExistenceCheck", ValidationName: "NAME_CONFLICT_VALIDATION",
			ValidationStatusReason: fmt.Sprintf("Resource of type '%s' with identifier '%s' already exists.", m.declared.Type, taken),
		})
	}
}

// validateRemoval warns of a bucket that cannot be deleted.
func (s *Service) validateRemoval(cs *changeSet, m *member) {
	deletesBucket := m.declared.Type == bucketType && !strings.HasPrefix(text(m.declared.DeletionPolicy), "Retain")
	if deletesBucket && s.Objects.HasObjects(m.physicalID) {
		cs.note(m, finding{ValidationName: "BUCKET_EMPTINESS_VALIDATION", ValidationStatusReason: "The bucket '" + m.physicalID + "' is not empty."})
	}
}

// validationFailure is why the findings fail a change set, or nil. UpdateStack, whose trial has no name, is not validated.
func (cs *changeSet) validationFailure() error {
	var checks []string
	for _, f := range cs.findings {
		if name := "AWS::EarlyValidation::" + f.check; f.check != "" && !slices.Contains(checks, name) {
			checks = append(checks, name)
		}
	}
	if checks == nil || cs.root().name == "" {
		return nil
	}
	return reason("The following hook(s)/validation failed: [" + strings.Join(checks, ", ") +
		"]. To troubleshoot Early Validation errors, use the DescribeEvents API for detailed failure information.")
}

func (cs *changeSet) root() *changeSet {
	if cs.parent == nil {
		return cs
	}
	return cs.parent.root()
}

type findingList struct {
	OperationEvents members[finding]
	NextToken       string `xml:",omitempty"`
}

func (s *Service) describeEvents(r *wire.Request, in *struct{ StackName, ChangeSetName, NextToken string }) (out findingList, err error) {
	if in.ChangeSetName == "" {
		return out, wire.NotModelled("DescribeEvents of anything but a change set")
	}
	cs, err := s.findChangeSet(r, in.StackName, in.ChangeSetName)
	if err != nil {
		return out, err
	}
	all := slices.Clone(cs.findings)
	for i := range all {
		f := &all[i]
		f.EventID, f.StackID, f.Timestamp = fmt.Sprint(cs.name, "-", i), cs.stack.id, stamp(cs.created)
		f.EventType, f.OperationType, f.ValidationStatus = "VALIDATION_ERROR", "CREATE_CHANGESET", "FAILED"
	}
	out.OperationEvents.Members, out.NextToken, err = wire.Page(all, in.NextToken, pageSize)
	return out, err
}
