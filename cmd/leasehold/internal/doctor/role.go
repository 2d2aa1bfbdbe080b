package doctor

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leasehold/leasehold/internal/kube"
)

const rbacGroup = "rbac.authorization.k8s.io"

type rbacObject struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   reference
	Rules      []rule      `yaml:",omitempty"`
	RoleRef    reference   `yaml:"roleRef,omitempty"`
	Subjects   []reference `yaml:",omitempty"`
}

type reference struct {
	APIGroup  string `yaml:"apiGroup,omitempty"`
	Kind      string `yaml:",omitempty"`
	Name      string
	Namespace string `yaml:",omitempty"`
}

type rule struct {
	APIGroups     []string `yaml:"apiGroups,flow"`
	Resources     []string `yaml:",flow"`
	ResourceNames []string `yaml:"resourceNames,flow,omitempty"`
	Verbs         []string `yaml:",flow"`
}

// manifest is a Role with every verb on this lock and its seats alone, and its binding if the user is known.
func (e *exam) manifest(user string) string {
	name := fmt.Sprintf("leasehold-%s-%s", e.Spec.Kind, e.Spec.Name)
	groups, resources := []string{e.apiGroup()}, []string{kube.Resource(e.kind())}
	names := []string{e.Spec.Name}
	for seat := range e.seats() {
		names = append(names, e.seatName(seat+1))
	}
	objects := []rbacObject{{Kind: "Role", Metadata: reference{Name: name}, Rules: []rule{
		{APIGroups: groups, Resources: resources, Verbs: []string{"create"}}, // RBAC can't limit it by name.
		{APIGroups: groups, Resources: resources, ResourceNames: names, Verbs: namedVerbs()},
	}}}
	if user != "" {
		// A binding for each user, or applying this one would unbind the last.
		suffix := sha256.Sum256([]byte(user))
		objects = append(objects, rbacObject{
			Kind: "RoleBinding", Metadata: reference{Name: fmt.Sprintf("%s-%x", name, suffix[:3])},
			RoleRef: reference{APIGroup: rbacGroup, Kind: "Role", Name: name}, Subjects: []reference{subject(user)},
		})
	}

	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	for _, object := range objects {
		object.APIVersion, object.Metadata.Namespace = rbacGroup+"/v1", e.Spec.Namespace
		_ = encoder.Encode(object) // Any string can be encoded.
	}
	_ = encoder.Close()
	return text.String()
}

func subject(user string) reference {
	account, isAccount := strings.CutPrefix(user, "system:serviceaccount:")
	if namespace, name, found := strings.Cut(account, ":"); isAccount && found {
		return reference{Kind: "ServiceAccount", Name: name, Namespace: namespace}
	}
	return reference{APIGroup: rbacGroup, Kind: "User", Name: user}
}
