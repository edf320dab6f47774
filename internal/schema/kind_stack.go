package schema

import (
	"slices"
	"strconv"

	"konverge/internal/manifest"
	"konverge/internal/resource"
)

func init() {
	quirks[KindStack] = quirk{finish: func(b *binder, bound *Bound) { b.refuseReferences(bound.Model, "TemplatePath") }}
	quirks[KindStackSet] = quirk{finish: finishStackSet}
}

func finishStackSet(b *binder, bound *Bound) {
	model := bound.Model
	b.refuseReferences(model, "TemplatePath")
	preferences, _ := model["OperationPreferences"].(resource.Fields)
	for _, limit := range []string{"FailureTolerance", "MaxConcurrent"} {
		if preferences[limit+"Count"] != nil && preferences[limit+"Percentage"] != nil {
			b.fail(manifest.CodeInvalidValue, b.origin(Path{"OperationPreferences", limit + "Percentage"}),
				"cannot be set with %sCount", FieldName(limit))
		}
	}
	groups, _ := model["StackInstancesGroup"].([]any)
	for i := range groups {
		b.checkAccountFilter(model, Path{"StackInstancesGroup", strconv.Itoa(i), "DeploymentTargets"})
	}
	if b.opaque(model["PermissionModel"]) || b.refused[b.origin(Path{"PermissionModel"})] {
		return
	}
	serviceManaged := model["PermissionModel"] == "SERVICE_MANAGED"
	if model["AutoDeployment"] != nil && !serviceManaged {
		b.fail(manifest.CodeInvalidValue, b.origin(Path{"AutoDeployment"}), "needs permissionModel: SERVICE_MANAGED")
	}
	for _, role := range []string{"AdministrationRoleARN", "ExecutionRoleName"} {
		if model[role] != nil && serviceManaged {
			b.fail(manifest.CodeInvalidValue, b.origin(Path{role}), "applies only to permissionModel: SELF_MANAGED")
		}
	}
	for i := range groups {
		path := Path{"StackInstancesGroup", strconv.Itoa(i), "DeploymentTargets"}
		found, _ := path.Get(model)
		targets, ok := found.(resource.Fields)
		switch units := targets["OrganizationalUnitIds"]; {
		case !ok:
		case serviceManaged && units == nil:
			b.fail(manifest.CodeMissingField, b.origin(path), "needs organizationalUnitIds under permissionModel: SERVICE_MANAGED")
		case !serviceManaged && units != nil:
			b.fail(manifest.CodeInvalidValue, b.origin(path.Child("OrganizationalUnitIds")), "needs permissionModel: SERVICE_MANAGED")
		case !serviceManaged && targets["Accounts"] == nil && targets["AccountsUrl"] == nil:
			b.fail(manifest.CodeMissingField, b.origin(path), "needs accounts")
		}
	}
}

// checkAccountFilter refuses the deployment targets that konverge or CloudFormation cannot make instances for.
func (b *binder) checkAccountFilter(model resource.Fields, path Path) {
	found, _ := path.Get(model)
	targets, _ := found.(resource.Fields)
	given := func(field string) bool {
		list, isList := targets[field].([]any)
		return len(list) > 0 || !isList && targets[field] != nil
	}
	filter := targets["AccountFilterType"]
	filtered := filter == "INTERSECTION" || filter == "DIFFERENCE"
	switch {
	case targets["AccountsUrl"] != nil:
		b.fail(manifest.CodeInvalidValue, b.origin(path.Child("AccountsUrl")), "is not supported, since no plan or approval could show a change to that file; list the accounts")
	case b.opaque(filter) || slices.ContainsFunc([]string{"AccountFilterType", "Accounts", "OrganizationalUnitIds"}, func(field string) bool {
		return b.refused[b.origin(path.Child(field))]
	}):
	case filtered && !given("OrganizationalUnitIds"):
		b.fail(manifest.CodeInvalidValue, b.origin(path.Child("AccountFilterType")), "needs organizationalUnitIds")
	case filtered && !given("Accounts"):
		b.fail(manifest.CodeInvalidValue, b.origin(path.Child("AccountFilterType")), "needs accounts")
	case !filtered && given("OrganizationalUnitIds") && given("Accounts") && !b.opaque(targets["Accounts"]):
		b.fail(manifest.CodeInvalidValue, b.origin(path),
			"accounts beside organizationalUnitIds need accountFilterType INTERSECTION or DIFFERENCE: CloudFormation cannot create instances for a UNION")
	}
}
