package kuberecord

import (
	"slices"
	"strings"
)

// lifeHolder names the Pod that holds the object for life, if one does. In that
// kind of election whoever creates the object leads, renews nothing, and leaves
// the garbage collector to delete it with the Pod.
func (o *Object) lifeHolder(owners []Owner) string {
	pod := slices.IndexFunc(owners, func(owner Owner) bool { return owner.APIVersion == "v1" && owner.Kind == "Pod" })
	expires := o.Spec != Spec{Holder: o.Spec.Holder, Acquired: o.Spec.Acquired, Transitions: o.Spec.Transitions}
	if pod < 0 || expires || o.Mark != (Mark{}) {
		return ""
	}
	// Our own lock may have a Pod for its owner, and have had its record wiped.
	if slices.ContainsFunc(o.managers(), func(e managedEntry) bool {
		return e.Manager == plainManager || strings.HasPrefix(e.Manager, claimManagerPrefix)
	}) {
		return ""
	}
	return "pod/" + owners[pod].Name
}
