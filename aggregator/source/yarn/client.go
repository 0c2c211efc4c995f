package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"github.com/fleetload/fleetload/aggregator/source"
)

const (
	clusterPath   = "/ws/v1/cluster"
	maxReplyBytes = 256 << 20
	replyTimeout  = time.Minute
	probeTimeout  = 10 * time.Second // For what a healthy daemon answers at once.
	concurrency   = 16
)

var (
	errStandby  = errors.New("it does not answer as an active ResourceManager does")
	errWithheld = errors.New("missing or forbidden")
)

// client knows the ResourceManagers.
type client struct {
	http            *http.Client
	managers        []*url.URL // The one that was last active comes first.
	user, tokenFile string
}

// daemon is one ResourceManager, or a NodeManager, which is given no credentials.
type daemon struct {
	http        *http.Client
	base        *url.URL
	user, token string
}

func newClient(addresses []string, user, tokenFile string) (*client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = concurrency
	c := &client{user: user, tokenFile: tokenFile, http: &http.Client{
		Transport: transport, Timeout: replyTimeout,
		// A standby's redirect may lead anywhere, and credentials must not follow it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, address := range addresses {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "http://" + address
		}
		base, err := url.Parse(address)
		if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
			return nil, errors.New("--resource-manager is not a web address: write it as http://HOST:8088")
		}
		// The address may have been copied from a browser.
		base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/cluster"), "/ws/v1")
		c.managers = append(c.managers, base)
	}
	if len(c.managers) == 0 {
		return nil, errors.New("--resource-manager is empty: give an address such as http://HOST:8088")
	}
	return c, nil
}

// active finds the active ResourceManager.
func (c *client) active(ctx context.Context) (daemon, error) {
	rm := daemon{http: c.http, user: c.user}
	if c.tokenFile != "" {
		token, err := os.ReadFile(c.tokenFile)
		if err != nil {
			return rm, fmt.Errorf("read the delegation token: %w", err)
		}
		rm.token = strings.TrimSpace(string(token))
	}
	var faults []string
	for i := range c.managers {
		rm.base = c.managers[i]
		err := rm.checkActive(ctx)
		if err == nil {
			c.managers[0], c.managers[i] = rm.base, c.managers[0]
			return rm, nil
		}
		faults = append(faults, err.Error())
	}
	return rm, fmt.Errorf("no active ResourceManager: %s; give the address of each with --resource-manager", strings.Join(faults, "; "))
}

func (d daemon) checkActive(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	info, err := d.object(ctx, "clusterInfo", clusterPath+"/info")
	if err != nil {
		return err
	}
	// Releases from before high availability have no haState.
	if state := cmp.Or(info.text("haState"), info.text("state"), "in no state"); state != "ACTIVE" && state != "STARTED" {
		return fmt.Errorf("%s is %.40s", d.base.Redacted(), state)
	}
	return nil
}

// object returns the one member of a reply. It may be missing only from an empty
// reply, so that a gateway's complaint is never taken for an empty list.
func (d daemon) object(ctx context.Context, key, path string, query ...string) (value, error) {
	reply, err := d.get(ctx, path, query...)
	if err == nil && !reply.has(key) && reply.json.GetObject().Len() > 0 {
		err = fmt.Errorf("%s: the reply has no %s: %w", d.base.JoinPath(path).Redacted(), key, errStandby)
	}
	return reply.get(key), err
}

// get returns a reply, which is a JSON object. The query is names and values in turn.
func (d daemon) get(ctx context.Context, path string, query ...string) (value, error) {
	address, values := d.base.JoinPath(path), url.Values{}
	for i := 0; i < len(query); i += 2 {
		values.Set(query[i], query[i+1])
	}
	if d.user != "" {
		values.Set("user.name", d.user)
	}
	address.RawQuery = values.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return value{}, err
	}
	if request.Header.Set("Accept", "application/json"); d.token != "" {
		request.Header.Set("X-Hadoop-Delegation-Token", d.token)
	}
	response, err := d.http.Do(request)
	if err != nil {
		return value{}, err
	}
	defer response.Body.Close()
	reply, err := readReply(response)
	if err == nil && strings.HasPrefix(path, clusterPath+"/apps") {
		err = checkClock(response)
	}
	if err != nil {
		return value{}, fmt.Errorf("%s: %w", d.base.JoinPath(path).Redacted(), err)
	}
	return reply, nil
}

// checkClock refuses a ResourceManager that is so far behind that polls would not ask for what has just ended.
func checkClock(response *http.Response) error {
	if sent, err := http.ParseTime(response.Header.Get("Date")); err == nil && time.Since(sent) > source.Overlap {
		return fmt.Errorf("its clock is %s behind this machine's: set both by NTP", time.Since(sent).Round(time.Minute))
	}
	return nil
}

func readReply(response *http.Response) (value, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReplyBytes))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return value{}, fmt.Errorf("the reply is longer than the limit of %d MiB", maxReplyBytes>>20)
	} else if err != nil {
		return value{}, err
	}
	parsed, err := fastjson.ParseBytes(body)
	if string(body) == "null" { // How Jersey writes a reply with no members.
		parsed = fastjson.MustParse("{}")
	}
	reply, status := value{parsed}, response.StatusCode
	switch {
	case status == http.StatusOK && err == nil && parsed.Type() == fastjson.TypeObject:
		return reply, nil
	case status < http.StatusBadRequest:
		return value{}, errStandby
	case status == http.StatusUnauthorized:
		return value{}, errors.New("it wants credentials: give --hadoop-user, or a valid --delegation-token-file under Kerberos")
	case status == http.StatusForbidden || status == http.StatusNotFound:
		return value{}, fmt.Errorf("%w (%s)", errWithheld, complaint(reply, status))
	default:
		return value{}, errors.New(complaint(reply, status))
	}
}

func complaint(reply value, status int) string {
	return fmt.Sprintf("HTTP %d: %.200q", status, cmp.Or(reply.get("RemoteException").text("message"), http.StatusText(status)))
}
