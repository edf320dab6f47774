package scenario

import (
	"fmt"
	"slices"

	"konverge/internal/resource"
)

// An edit changes the author's tree, and reports whether it could.
type edit func(h *estate, thing string) bool

var authorFiles = []string{"a.yaml", "b.yaml", "c/c.yaml"}

func (h *estate) next() int {
	h.serial++
	return h.serial
}

// change makes an edit of one that changes a declared thing's document.
func change(how func(h *estate, d *document) bool) edit {
	return func(h *estate, thing string) bool {
		d, isDeclared := h.tree[thing]
		if !isDeclared || !how(h, &d) {
			return false
		}
		h.write(d)
		return true
	}
}

// write puts a document in the tree, and has those that refer to it follow its name.
func (h *estate) write(d document) {
	if target, isDeclared := h.tree[thingOf(d.target)]; isDeclared {
		d.target = target.key
	}
	h.tell("write %s", d)
	h.tree[d.thing] = d
	for thing, user := range h.tree {
		if user.target.Name != "" && thingOf(user.target) == d.thing {
			user.target = d.key
			h.tree[thing] = user
		}
	}
}

func (d document) isTenants() bool { return d.key.Namespace == tenantNamespace }

func (h *estate) someFile(d document) string {
	if d.isTenants() {
		return tenantFolder + pick(h, authorFiles[:2]...)
	}
	return pick(h, authorFiles...)
}

func (h *estate) newValue(d *document) bool {
	d.value = h.next()
	return true
}

func (h *estate) newFile(d *document) bool {
	d.file = h.someFile(*d)
	return true
}

func (h *estate) undeclare(thing string) bool {
	d, isDeclared := h.tree[thing]
	if isDeclared {
		h.tell("undeclare %s", thing)
		d.typo = ""
		h.shelved[thing] = d
		delete(h.tree, thing)
	}
	return isDeclared
}

func (h *estate) redeclare(string) bool {
	thing := pick(h, h.things...)
	if _, isDeclared := h.tree[thing]; isDeclared {
		return false
	}
	d := h.shelved[thing]
	if h.oneIn(2) {
		d.approval, d.deletionPolicy, d.paused = "", "", false
	}
	if d.key.Kind != vpcKind && h.oneIn(2) {
		d.adopt = "true"
	}
	h.write(d)
	return true
}

// isUploaded reports whether the bucket has a thing under its present name and no other.
func (h *estate) isUploaded(d document) bool {
	uploaded := h.oracle.latest(d.thing)
	return len(uploaded) > 0 && d.typo == "" && every(uploaded, func(old document) bool { return old.key == d.key && old.typo == "" })
}

// rename does not wait for the rename before it, so renames form chains. Some go back to the last name.
func (h *estate) rename(d *document) bool {
	if !h.isUploaded(*d) {
		return false
	}
	from := d.key
	if d.renamedFrom.Name != "" && h.oneIn(5) {
		d.key = d.renamedFrom
	} else {
		d.key.Name = fmt.Sprintf("%s-%d", d.thing, h.next())
	}
	d.renamedFrom = from
	if h.oneIn(3) {
		h.newFile(d)
	}
	return true
}

func (h *estate) newNamespace(d *document) bool {
	if d.isTenants() || !h.isUploaded(*d) {
		return false
	}
	d.renamedFrom = d.key
	d.key.Namespace = map[string]string{"default": "shop", "shop": "default"}[d.key.Namespace]
	return true
}

func (h *estate) mistypedRename(d *document) bool {
	if !h.rename(d) {
		return false
	}
	d.typo = pick(h, typoInKey, typoInRenamedKind, typoInFolder)
	if d.key.Kind == vpcKind {
		// Only the annotation ties a VPC to its manifest.
		d.typo = pick(h, d.typo, typoInRenamedKind, typoInTypeName)
	}
	return true
}

func (h *estate) mistypedMove(d *document) bool {
	if d.typo != "" {
		return false
	}
	d.typo = pick(h, typoInKey, typoInFolder)
	return h.newFile(d)
}

func (h *estate) correct(string) bool {
	corrected := false
	for _, thing := range h.things {
		if d := h.tree[thing]; d.typo != "" {
			d.typo = ""
			h.write(d)
			corrected = true
		}
	}
	return corrected
}

// tidy removes a renamed-from once the new name is Ready. Any sooner would withdraw the rename.
func (h *estate) tidy(d *document) bool {
	isRead := h.oracle.certainly(d.thing, func(read document) bool { return read.key == d.key })
	if d.renamedFrom.Name == "" || d.typo != "" || !isRead || !h.Record(fullName(d.key)).Ready() {
		return false
	}
	d.renamedFrom = resource.Key{}
	return true
}

// replace changes a create-only field. A name may go back to one that an older object still has.
func (h *estate) replace(d *document) bool {
	d.mayReplace = !h.oneIn(6)
	d.edition = h.next()
	if d.key.Kind != vpcKind && h.oneIn(4) {
		d.edition = 0
	}
	if h.oneIn(3) {
		h.rename(d)
	}
	return true
}

func (h *estate) repoint(d *document) bool {
	if d.key.Kind != queueKind {
		return false
	}
	choices := []resource.Key{{}}
	for _, thing := range h.things[:slices.Index(h.things, d.thing)] {
		target, isDeclared := h.tree[thing]
		if isDeclared && (target.isTenants() == d.isTenants() || target.isShared) {
			choices = append(choices, target.key, target.key)
		}
	}
	was := d.target
	d.target = pick(h, choices...)
	return d.target != was
}

func (h *estate) ignoreTarget(d *document) bool {
	d.ignoresTarget = !d.ignoresTarget
	return d.target.Name != ""
}

func (h *estate) newField(d *document) bool {
	if d.field == fieldSet {
		d.field = pick(h, fieldAbsent, fieldEmpty)
	} else {
		d.field = fieldSet
	}
	return d.key.Kind == groupKind
}

func (h *estate) newGuard(d *document) bool {
	if h.oneIn(2) {
		d.approval = pick(h, "", "destructive", "always")
	} else {
		d.deletionPolicy = pick(h, "", "protect", "protect", "abandon")
	}
	return true
}

func (h *estate) togglePause(d *document) bool {
	d.paused = !d.paused
	return true
}

func (h *estate) abandon(d *document) bool {
	d.deletionPolicy = "abandon"
	return true
}

func (h *estate) adopt(d *document) bool {
	if d.key.Kind == vpcKind || d.adopt != "" {
		return false
	}
	d.adopt = "true"
	return h.newValue(d)
}

// startAfresh abandons a thing, and adopts its object under a name that has nothing to do with the last.
func (h *estate) startAfresh(d *document) bool {
	canAbandon := h.oracle.certainly(d.thing, func(read document) bool { return saysAbandon(read) && !read.paused && read.key == d.key })
	if d.key.Kind == vpcKind || d.isTenants() || d.typo != "" || !canAbandon {
		return false
	}
	d.life++
	d.key.Namespace = pick(h, "default", "shop")
	d.key.Name = fmt.Sprintf("%s-%d", d.thing, h.next())
	d.renamedFrom = resource.Key{}
	d.adopt = "true"
	d.approval, d.deletionPolicy, d.paused = "", "", false
	return h.newValue(d)
}

// ofNamespace turns an edit to some Namespace.
func ofNamespace(how edit) edit {
	return func(h *estate, thing string) bool {
		namespace := "shop"
		if h.tree[thing].isTenants() {
			namespace = tenantNamespace
		}
		return how(h, namespaceThing(namespace))
	}
}

// toggle takes a Namespace, a provider or the stack out of the tree, or puts it back.
func (h *estate) toggle(thing string) bool {
	if _, isDeclared := h.tree[thing]; isDeclared {
		return h.undeclare(thing)
	}
	h.write(h.shelved[thing])
	return true
}

func tenantProvider(role, admitted string, tag int) string {
	return fmt.Sprintf(`roleArn: "arn:aws:iam::%s:role/%s", allowedNamespaces: [%s], defaultTags: {provider: %d}`, tenantAccount, role, admitted, tag)
}

func (h *estate) editProvider(string) bool {
	d := h.tree[providerKind+"/"+tenantNamespace]
	d.spec = tenantProvider(pick(h, "tenant", "other"), pick(h, tenantNamespace, tenantNamespace, "nobody"), h.next())
	h.write(d)
	return true
}

// probe has the tenant reach for a thing that is not shared with it. The probe is never corrected.
func (h *estate) probe(thing string) bool {
	outsider, isDeclared := h.tree[thing]
	if !isDeclared || outsider.isTenants() || outsider.isShared {
		return false
	}
	d := document{
		thing: probeThing, probes: thing, file: tenantFolder + "probe.yaml",
		key: resource.Key{Namespace: tenantNamespace, Kind: queueKind, Name: probeThing},
	}
	reading := func(reference string) string {
		return fmt.Sprintf("queueName: probe, tags: {thing: probe}, kmsMasterKeyId: %q", reference)
	}
	switch name := awsName(thing, outsider.edition); h.roll(5) {
	case 0:
		d.spec = reading(referenceTo(outsider.key))
	case 1:
		d.spec = reading("${{ AWSProvider/other.spec.externalId }}")
	case 2:
		d.spec = "queueName: " + name + ", delaySeconds: seven"
	case 3:
		d.key.Kind, d.adopt, d.spec = groupKind, name, "logGroupName: "+name
	default:
		d.spec, d.renamedFrom, d.typo = reading("x"), outsider.key, typoInKey
	}
	h.write(d)
	return true
}

// ofStack turns an edit to the stack. Its value numbers its commits.
func ofStack(how func(h *estate, stack *document, about document) bool) edit {
	return func(h *estate, thing string) bool {
		return change(func(h *estate, stack *document) bool {
			stack.members = slices.Clone(stack.members)
			return how(h, stack, h.tree[thing]) && h.newValue(stack)
		})(h, stackThing)
	}
}

func (h *estate) importQueue(stack *document, d document) bool {
	isMember := slices.ContainsFunc(stack.members, func(m member) bool { return m.thing == d.thing })
	if d.key.Kind != queueKind || d.isTenants() || isMember {
		return false
	}
	h.tell("the stack imports %s", awsName(d.thing, d.edition))
	stack.members = append(stack.members, member{thing: d.thing, edition: d.edition, retained: true})
	return true
}

// dropMember lets a queue go, or has CloudFormation delete it if an earlier commit stopped retaining it.
func (h *estate) dropMember(stack *document, _ document) bool {
	if len(stack.members) == 0 {
		return false
	}
	if first := &stack.members[0]; first.retained && h.oneIn(3) {
		h.tell("the stack stops retaining %s", first.thing)
		first.retained = false
		return true
	}
	h.tell("the stack drops %s", stack.members[0].thing)
	stack.members = stack.members[1:]
	return true
}

func (h *estate) editStack(stack *document, _ document) bool {
	switch h.roll(3) {
	case 0:
		h.newGuard(stack)
	case 1:
		stack.field = map[optional]optional{fieldAbsent: fieldSet, fieldSet: fieldAbsent}[stack.field]
	}
	return true
}
