package cli

import (
	"strings"

	"konverge/internal/cli/render"
	"konverge/internal/resource"
)

// advice is what a person should do about each reason that does not pass by itself.
var advice = map[resource.Reason]string{
	resource.AwaitingApproval: "Review the change and let it go ahead with `konverge approve NAME`, or change the manifest.",
	resource.DeletionHeld:     "Declare it again to keep it. To let it go, clear the cause above, or run `konverge approve NAME` if it awaits approval.",
	resource.Paused:           "Run `konverge resume NAME` (`--all` for a namespace), or remove the paused annotation.",

	resource.InvalidSpec:          "Fix the manifest and apply it again; `konverge validate` and `konverge explain` help.",
	resource.AlreadyExists:        "Give it another name, or take over what exists with the annotation aws.konfig.io/adopt.",
	resource.UpdateNotSupported:   "Undo the change, or allow a replacement with the annotation aws.konfig.io/replace-policy: allow.",
	resource.NotConverging:        "Write the field as AWS returns it, or list it in aws.konfig.io/ignore-fields; then `konverge retry NAME`.",
	resource.DependencyCycle:      "Remove one reference or depends-on from the cycle.",
	resource.TargetChanged:        "Put back its provider and region. To move it, declare it under a new name and remove this one.",
	resource.ProviderNotAllowed:   "Use a provider that has a roleArn and whose allowedNamespaces matches this namespace.",
	resource.InUse:                "Remove what uses it first, or declare it again.",
	resource.NotFound:             "It is not in AWS. `konverge retry NAME` applies the spec again; or remove its manifest.",
	resource.CreateOutcomeUnknown: "Look for it in AWS. If it is there, adopt it by its identifier; if not, run `konverge retry NAME`.",
	resource.Error:                "Fix the cause above, then apply a new spec or run `konverge retry NAME`.",
}

// nextStep is the advice for a resource, or "".
func nextStep(reason resource.Reason, key resource.Key) string {
	return strings.ReplaceAll(advice[reason], "NAME", render.Name(key))
}
