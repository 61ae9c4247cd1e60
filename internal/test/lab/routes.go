package lab

import (
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

// EachRoute runs a test directly and through each proxy. The remote address
// has no direct route, so success there proves that the proxy was used.
func EachRoute(t *testing.T, test func(l Lab, name string, router *proxy.Router, config *rest.Config)) {
	for _, name := range []string{"direct", "SQUID", "SQUID_TLS", "SQUID_BUMP", "TINYPROXY", "SOCKS"} {
		t.Run(name, func(t *testing.T) {
			l := Join(t)
			config, settings := l.Kubeconfig("direct"), proxy.Config{TrustedCA: []byte(l.Read("lab-ca.crt") + l.Read("bump-ca.crt"))}
			if name != "direct" {
				config, settings.HTTPProxy, settings.HTTPSProxy = l.Kubeconfig("remote"), l.Get(name), l.Get(name)
			}
			if name == "SQUID_BUMP" {
				config.BearerToken = l.adminToken()
			}
			router := l.Router(settings)
			test(l, name, router, l.configure(config, router, kube.Options{TrustExtraCAs: name == "SQUID_BUMP"}))
		})
	}
}

func (l Lab) configure(config *rest.Config, router *proxy.Router, options kube.Options) *rest.Config {
	l.Helper()
	config, err := kube.Configure(config, router, options)
	l.Check(err)
	return config
}

// adminToken is for the intercepting proxy, which no client certificate passes.
func (l Lab) adminToken() string {
	admin, ctx := l.Admin(), l.Context()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "admin-"}}
	account, err := admin.CoreV1().ServiceAccounts("default").Create(ctx, account, metav1.CreateOptions{})
	l.Check(err)
	_, err = admin.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: account.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: account.Name}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
	}, metav1.CreateOptions{})
	l.Check(err)
	token, err := admin.CoreV1().ServiceAccounts("default").CreateToken(ctx, account.Name,
		new(authenticationv1.TokenRequest), metav1.CreateOptions{})
	l.Check(err)
	return token.Status.Token
}
