//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

const secret = "correct-horse-battery"

func TestBadInputIsNamedBeforeAnyLockIsTaken(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	kubeconfig := func(name, cluster, users string) string {
		return billing + "--kubeconfig " + s.write(name, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {`+cluster+`}}]
users: `+users)
	}
	address := "server: 'https://" + server.Addr + "'"
	user := "{name: u, user: {token: " + secret + "}}"
	etcd := billing + "--lock etcd/billing --endpoints " + server.Etcd.Members[0].Addr
	junk := s.write("junk.pem", secret)

	everywhere := map[string]string{
		"":                       "no lock was given",
		"--lock billing":         "has no kind",
		"--lock lease/Billing_1": `"Billing_1" can't be the name of a Lease`,
		billing + "--lock lease/" + s.namespace + "/billing": "given twice",
		billing + "--lokc x":                             "unknown flag: --lokc",
		billing + "-user=root:" + secret:                 "unknown flag -u",
		billing + "--user root " + secret:                "argument",
		billing + "--timeout 15":                         `write "15s"`,
		billing + "--log-level loud":                     `--log-level "loud"`,
		billing + "--context elsewhere":                  "elsewhere",
		billing + "--kubeconfig missing":                 "kubeconfig missing can't be read: there is no such file",
		billing + "--kubeconfig " + junk:                 "not a kubeconfig",
		billing + "--kubeconfig " + s.write("empty", ""): "no cluster is selected",

		kubeconfig("plain", address, "["+user+"]"):                                                          "no namespace was given",
		kubeconfig("twice", address, "["+user+","+user+"]"):                                                 `duplicate name "u"`,
		kubeconfig("unclosed", address, "["+user):                                                           "line 5",
		kubeconfig("template", address, "[{name: u, user: {token: {{"+secret+"}}}}]"):                       "not a kubeconfig",
		kubeconfig("proxy", address+", proxy-url: 'ftp://me:"+secret+"@127.0.0.1'", "["+user+"]"):           "proxy-url",
		kubeconfig("authority", address+", certificate-authority: "+junk, "["+user+"]"):                     "root certificates",
		kubeconfig("login", "server: 'ftp://me:"+secret+"@"+server.Addr+"'", "["+user+"]"):                  "https or http",
		billing + "--lock etcd/billing":                                                                     "needs --endpoints",
		billing + "--lock etcd/billing --endpoints http://me:" + secret + "@" + server.Etcd.Members[0].Addr: "holds a user or password",
		etcd + " --cacert " + junk:                                                                          "--cacert",
		etcd + " --cert " + junk:                                                                            "--cert and --key go together",
		etcd + " --cert " + server.CA.File + " --key " + junk:                                               "a certificate and its key",
		etcd + " --user root":                                                                               "no password",
		etcd + " --password " + secret:                                                                      "without a user",
	}
	refused := func(status int, words, cause string) {
		t.Helper()
		p := s.run(status, words)
		assert.Contains(t, p.stderr.String(), cause, words)
		assert.NotContains(t, p.String(), secret, words)
		assert.Empty(t, p.stdout.String(), words)
	}
	for flags, cause := range everywhere {
		refused(exitRunFailed, "run "+flags+" -- true", cause)
		refused(exitBadInput, "status "+flags, cause)
	}
	for flags, cause := range map[string]string{
		"--":                                  "no command after --",
		"-- no-such-program":                  `can't run "no-such-program"`,
		"-- " + junk:                          "permission denied",
		"sleep 5":                             "put -- before the command",
		"--listen " + server.Addr:             "--listen",
		"--leader-election-lease-duration 15": `write "15s"`,
		"--leader-election-lease-duration 5s --leader-election-renew-deadline 20s": "RenewDeadline (20s) must be shorter",
	} {
		refused(exitRunFailed, "run"+billing+flags, cause)
	}
	refused(exitBadInput, "doctor -o yaml"+billing, "use text or json")
	refused(exitBadInput, "doctor --lock billing", "has no kind")
	refused(exitBadInput, "stauts", "status")
	assert.Contains(t, s.with("LEADER_ELECTION_RETRY_PERIOD=2").run(exitBadInput, "doctor"+billing).String(), "LEADER_ELECTION_RETRY_PERIOD")
	assert.Zero(t, s.lease())
}

func TestHelpVersionAndCompletion(t *testing.T) {
	t.Parallel()
	s := newShell(t).with("ETCDCTL_PASSWORD="+secret, "ETCDCTL_USER=root:"+secret)
	assert.Regexp(t, `^leasehold \S+ go1\.\S+ linux/\w+\n$`, s.run(0, "--version").String())
	for _, command := range []string{"", "run", "status", "doctor"} {
		help := s.run(0, command+" --help").String()
		assert.Contains(t, help, "Examples:")
		assert.NotContains(t, help, secret)
	}
	assert.NotRegexp(t, `\(default.*\(default`, s.run(0, "sim tune --help").String(), "a flag with two defaults")
	assert.Contains(t, s.run(0, "completion bash").String(), "__start_leasehold")
	assert.Contains(t, s.run(0, "__complete status --lock", "").String(), "configmap/")
	assert.NotEmpty(t, s.run(0, "sim list").stdout.String())
	s.run(exitBadInput, "sim run no-such-scenario")
}

func TestReferenceHasEveryFlag(t *testing.T) {
	t.Parallel()
	var reference []byte
	for _, page := range []string{"command.md", "inspecting.md"} {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", page))
		require.NoError(t, err)
		reference = append(reference, text...)
	}
	for _, cmd := range newRoot().Commands() {
		if cmd.Name() != "sim" {
			cmd.Flags().VisitAll(func(flag *pflag.Flag) {
				assert.True(t, strings.Contains(string(reference), "`--"+flag.Name), "--%s of %s", flag.Name, cmd.Name())
			})
		}
	}
}
