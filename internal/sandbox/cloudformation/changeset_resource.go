package cloudformation

import (
	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/wire"
)

const changeSetType = "AWS::CloudFormation::ChangeSet"

// changeSetResource makes and deletes a change set through Cloud Control. No handler executes one.
func (s *Service) changeSetResource(store *cloudcontrol.Store, before, r *cloudcontrol.Resource) error {
	if r == nil {
		_, err := s.deleteChangeSet(store.Caller(before.Target, "DeleteChangeSet"), &struct{ StackName, ChangeSetName string }{ChangeSetName: before.Identifier})
		return err
	}
	var given specInput
	var in createChangeSetInput
	for _, into := range []any{&given, &in} {
		if err := wire.Unmarshal(wire.Marshal(r.Properties), into); err != nil {
			return err
		}
	}
	made, err := s.createChangeSet(store.Caller(r.Target, "CreateChangeSet"), &given, &in)
	if err != nil && wire.AsError(err).Code == "AlreadyExistsException" {
		return refusal("AlreadyExists", "%s", wire.AsError(err).Message)
	}
	r.Properties["ChangeSetId"], r.Properties["StackId"] = made.ID, made.StackID
	return err
}
