package connect

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

type etcdFlags struct {
	endpoints                         []string
	cacert, cert, key, user, password string
}

// bind leaves the variables out of the defaults, which help would print.
func (f *etcdFlags) bind(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.endpoints, "endpoints", nil, "the `URLS` of etcd's members, with commas between, or $ETCDCTL_ENDPOINTS")
	flags.StringVar(&f.cacert, "cacert", "", "the `FILE` of the authority that signed etcd's certificate, or $ETCDCTL_CACERT")
	flags.StringVar(&f.cert, "cert", "", "the `FILE` of the client certificate for etcd, or $ETCDCTL_CERT")
	flags.StringVar(&f.key, "key", "", "the `FILE` of that certificate's key, or $ETCDCTL_KEY")
	flags.StringVar(&f.user, "user", "", "the etcd user, as `NAME[:PASSWORD]`, or $ETCDCTL_USER")
	flags.StringVar(&f.password, "password", "", "that user's `PASSWORD`, or $ETCDCTL_PASSWORD, which ps doesn't show")
}

func orVariable(flag, name string) string { return cmp.Or(flag, os.Getenv("ETCDCTL_"+name)) }

func (f *etcdFlags) config() (clientv3.Config, error) {
	config := clientv3.Config{Logger: zap.NewNop()}
	endpoints := orVariable(strings.Join(f.endpoints, ","), "ENDPOINTS")
	config.Endpoints = strings.FieldsFunc(endpoints, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	// etcdctl's default would give each host an election of its own.
	if len(config.Endpoints) == 0 {
		return config, errors.New("an etcd lock needs --endpoints or $ETCDCTL_ENDPOINTS, such as https://etcd-0:2379,https://etcd-1:2379")
	}
	for _, endpoint := range config.Endpoints {
		if !strings.HasPrefix(endpoint, "unix") && strings.Contains(endpoint, "@") {
			return config, errors.New("--endpoints holds a user or password; move those to --user and $ETCDCTL_PASSWORD")
		}
	}
	var err error
	if config.Username, config.Password, err = f.login(); err != nil {
		return config, err
	}
	files := tlsFiles{ca: orVariable(f.cacert, "CACERT"), cert: orVariable(f.cert, "CERT"), key: orVariable(f.key, "KEY")}
	if files == (tlsFiles{}) {
		return config, nil
	}
	config.TLS, err = files.read()
	// The client leaves TLS out if its first endpoint says so.
	if !strings.HasPrefix(strings.ToLower(config.Endpoints[0]), "http://") {
		config.DialOptions = []grpc.DialOption{grpc.WithTransportCredentials(rereading{credentials.NewTLS(config.TLS), files})}
	}
	return config, err
}

func (f *etcdFlags) login() (user, password string, err error) {
	user, password, _ = strings.Cut(orVariable(f.user, "USER"), ":")
	if f.password != "" && password != "" {
		return "", "", errors.New("there is a password in both --user and --password; give one")
	}
	password = orVariable(cmp.Or(password, f.password), "PASSWORD")
	switch {
	case user == "" && password != "":
		return "", "", errors.New("an etcd password was given without a user; add --user NAME")
	case user != "" && password == "":
		return "", "", errors.New("--user has no password; set $ETCDCTL_PASSWORD, or leave --user out to log in with --cert")
	}
	return user, password, nil
}
