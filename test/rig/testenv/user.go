package testenv

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/client-go/rest"
)

const rbacGroup = "rbac.authorization.k8s.io"

// Rules lists the verbs allowed on each resource, such as "leases", "configmaps" or "events".
type Rules map[string][]string

// The verbs that a lock can make use of, and those that it can't do without.
var (
	AllVerbs     = []string{"get", "create", "update", "patch", "watch"}
	MinimalVerbs = []string{"get", "create", "update"}
)

// User is a service account with a Role in its namespace.
type User struct {
	// Name is the user name that the server knows it by.
	Name string

	kube               *Kube
	namespace, account string
	token              string
	rules              Rules
}

// User creates a user whom rules allow what they list, on the named objects or
// else on all. It returns once the server enforces them.
func (k *Kube) User(namespace string, rules Rules, resourceNames ...string) (*User, error) {
	u := &User{kube: k, namespace: namespace, account: k.uniqueName("user")}
	u.Name = "system:serviceaccount:" + namespace + ":" + u.account
	metadata := object{"name": u.account}
	for resource, manifest := range map[string]object{
		"serviceaccounts": {"metadata": metadata},
		"roles":           {"metadata": metadata},
		"rolebindings": {
			"metadata": metadata,
			"roleRef":  object{"apiGroup": rbacGroup, "kind": "Role", "name": u.account},
			"subjects": []object{{"kind": "ServiceAccount", "namespace": namespace, "name": u.account}},
		},
	} {
		if err := k.Do(http.MethodPost, Path(resource, namespace, ""), manifest, nil); err != nil {
			return nil, err
		}
	}
	var err error
	if u.token, err = u.NewToken(); err != nil {
		return nil, err
	}
	return u, u.SetRules(rules, resourceNames...)
}

// Config returns a new configuration that authenticates with a token.
func (u *User) Config() *rest.Config { return u.kube.config(u.token) }

// CertConfig returns a configuration that authenticates with the files of a new client certificate.
func (u *User) CertConfig() (*rest.Config, error) {
	pair, err := u.kube.CA.Issue(u.Name)
	config := u.kube.config("")
	config.CertFile, config.KeyFile = pair.CertFile, pair.KeyFile
	return config, err
}

// NewToken issues another token, good for a day.
func (u *User) NewToken() (string, error) {
	var reply struct{ Status struct{ Token string } }
	err := u.kube.Do(http.MethodPost, Path("serviceaccounts", u.namespace, u.account)+"/token",
		object{"spec": object{"expirationSeconds": 24 * 60 * 60}}, &reply)
	return reply.Status.Token, err
}

// SetRules replaces the user's Role, and returns once the server enforces the new one.
func (u *User) SetRules(rules Rules, resourceNames ...string) error {
	var manifest []object
	for resource, verbs := range rules {
		for _, verb := range verbs {
			rule := object{"apiGroups": []string{apiGroups[resource]}, "resources": []string{resource}, "verbs": []string{verb}}
			if verb != "create" { // RBAC can't limit it by name
				rule["resourceNames"] = resourceNames
			}
			manifest = append(manifest, rule)
		}
	}
	if err := u.kube.Do(http.MethodPatch, Path("roles", u.namespace, u.account), object{"rules": manifest}, nil); err != nil {
		return err
	}
	name := ""
	if len(resourceNames) > 0 {
		name = resourceNames[0]
	}
	previous := u.rules
	u.rules = rules
	for _, changed := range []Rules{rules, previous} {
		for resource, verbs := range changed {
			for _, verb := range verbs {
				if err := u.awaitAccess(verb, resource, name, slices.Contains(rules[resource], verb)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// awaitAccess waits for the authorizer, which learns of Roles through a watch.
func (u *User) awaitAccess(verb, resource, name string, want bool) error {
	review := object{"spec": object{"user": u.Name, "resourceAttributes": object{
		"verb": verb, "group": apiGroups[resource], "resource": resource, "namespace": u.namespace, "name": name,
	}}}
	return retry(nil, func(context.Context) error {
		var reply struct{ Status struct{ Allowed bool } }
		if err := u.kube.Do(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", review, &reply); err != nil {
			return err
		}
		if reply.Status.Allowed != want {
			return fmt.Errorf("%s may %s %s: %t, want %t", u.Name, verb, resource, reply.Status.Allowed, want)
		}
		return nil
	})
}
