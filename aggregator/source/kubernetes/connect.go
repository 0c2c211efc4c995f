package kubernetes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/program"
)

// Flags adds this source's settings, and returns what makes it once they are parsed.
func Flags(flags *pflag.FlagSet) func() (source.Scheduler, error) {
	file := flags.String("kubeconfig", "", "the kubeconfig `FILE` (default: those in KUBECONFIG)")
	context := flags.String("context", "", "the `NAME` of the kubeconfig's context (default: its current one)")
	inCluster := flags.Bool("in-cluster", false, "use the service account of the pod that this runs in")
	userKeys := flags.StringSlice("user-label", []string{"fleetload.user", "user", "hub.jupyter.org/username"}, "`KEYS` of the labels or annotations that name a pod's user")
	return func() (source.Scheduler, error) {
		config, err := loadConfig(*file, *context, *inCluster)
		if err != nil {
			return nil, err
		}
		s, err := New(config, *userKeys)
		if err != nil {
			return nil, err
		}
		return s, nil
	}
}

// loadConfig never guesses at a cluster, since the wrong one's pods would be charged for good.
func loadConfig(file, context string, inCluster bool) (*rest.Config, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: file, Precedence: filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar))}
	switch {
	case inCluster && (file != "" || context != ""):
		return nil, errors.New("--in-cluster uses no kubeconfig: leave it out, or leave out --kubeconfig and --context")
	case inCluster:
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("%w; outside a pod, use --kubeconfig", err)
		}
		return config, nil
	case file == "" && len(rules.Precedence) == 0:
		return nil, errors.New("no cluster is named: give --kubeconfig FILE, such as ~/.kube/config, or --in-cluster in a pod")
	}
	merged, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*merged, context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("the kubeconfig is missing, empty or has no current context: name one with --kubeconfig and --context")
	} else if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	return config, nil
}

// newClient knows only the API groups that are read. The usual clientset links all of them.
func newClient(config *rest.Config) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme), resourcev1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = "fleetload/" + program.Version()
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.QPS = -1 // Requests go one at a time, and the server has its own limits.
	return rest.UnversionedRESTClientFor(config)
}

// explain says what failed, with the remedy for a refusal.
func explain(action string, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s: %w; grant the role in packaging/kubernetes/source.yaml", action, err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s: %w; renew the source's credentials for the cluster", action, err)
	default:
		return fmt.Errorf("%s: %w", action, err)
	}
}
