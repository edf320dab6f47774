package cloudcontrol

import "slices"

// Some resources are only an item of another, made by a call of their own. The parent's read lists
// them, and an update of the parent that leaves one out deletes it.

type childKind struct {
	typeName string
	// list is the parent's property. parentIn is the child's, which has the parent's identifier.
	list, parentIn string
	// shows are the child's properties that its item has.
	shows []string
}

var childKinds = map[string][]childKind{
	"AWS::EC2::SecurityGroup": {
		{"AWS::EC2::SecurityGroupIngress", "SecurityGroupIngress", "GroupId", []string{"IpProtocol", "FromPort", "ToPort", "CidrIp", "CidrIpv6", "SourceSecurityGroupId", "Description"}},
		{"AWS::EC2::SecurityGroupEgress", "SecurityGroupEgress", "GroupId", []string{"IpProtocol", "FromPort", "ToPort", "CidrIp", "CidrIpv6", "DestinationSecurityGroupId", "Description"}},
	},
	"AWS::EC2::Instance": {{"AWS::EC2::VolumeAttachment", "Volumes", "InstanceId", []string{"VolumeId", "Device"}}},
	"AWS::IAM::Role":     {{"AWS::IAM::RolePolicy", "Policies", "RoleName", []string{"PolicyName", "PolicyDocument"}}},
}

// eachChild visits a resource's children, with the item that each is.
func (s *Store) eachChild(parent *Resource, visit func(kind childKind, child Resource, item Model)) {
	for _, kind := range childKinds[parent.TypeName] {
		for _, child := range s.List(Target{parent.Account, parent.Region, kind.typeName}) {
			if child.Properties[kind.parentIn] != parent.Identifier {
				continue
			}
			item := Model{}
			for _, name := range kind.shows {
				if value, ok := child.Properties[name]; ok {
					item[name] = value
				}
			}
			visit(kind, child, item)
		}
	}
}

func (s *Store) addChildren(parent *Resource, model Model) {
	s.eachChild(parent, func(kind childKind, _ Resource, item Model) {
		model[kind.list] = append([]any{item}, listOf(model[kind.list])...)
	})
}

// takeOutChildren takes the children's items out of a patched model, and returns the children that it had left out.
func (s *Store) takeOutChildren(parent *Resource, model Model) (omitted []Resource) {
	s.eachChild(parent, func(kind childKind, child Resource, item Model) {
		items := listOf(model[kind.list])
		if i := slices.IndexFunc(items, func(other any) bool { return same(item, other) }); i >= 0 {
			model[kind.list] = slices.Delete(items, i, i+1)
		} else {
			omitted = append(omitted, child)
		}
	})
	return omitted
}

// dropOmitted deletes what an update of its parent left out.
func (s *Store) dropOmitted(children []Resource) {
	for _, child := range children {
		if r := s.find(child.Target, child.Identifier); r != nil {
			s.commit(Delete, r, nil, false)
		}
	}
}

const webACLAssociation = "AWS::WAFv2::WebACLAssociation"

// dropOtherAssociations is for a web ACL's association. The call that ends one names only the protected resource, so it ends them all.
func (s *Store) dropOtherAssociations(r *Resource) {
	for _, other := range s.List(r.Target) {
		if other.Identifier != r.Identifier && other.Properties["ResourceArn"] == r.Properties["ResourceArn"] {
			s.Drop(other.Target, other.Identifier)
		}
	}
}
