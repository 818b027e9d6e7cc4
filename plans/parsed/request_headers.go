package parsed

// OwnHeaderPrefix starts the request headers that only plangate may set.
const OwnHeaderPrefix = "x-plangate-"

// MethodOverrideHeaders make some servers treat a request as having another
// method, so the limits of a rule on that method apply too.
var MethodOverrideHeaders = []string{"x-http-method-override", "x-http-method", "x-method-override"}

// ForwardedHostHeader makes some servers treat a request as being for another
// host, so the limits of a rule on that host apply too.
const ForwardedHostHeader = "x-forwarded-host"
