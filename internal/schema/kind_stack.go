package schema

import (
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
	groups, _ := model["StackInstancesGroup"].([]any)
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
