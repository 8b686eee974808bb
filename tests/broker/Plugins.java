import java.io.IOException;
import java.util.Map;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** What hosted brokers do, and Kafka leaves to plugins. */
public class Plugins {
    /** Refuses some settings for topics named strict-*, and does not say which. */
    public static class StrictTopics implements CreateTopicPolicy {
        public void validate(RequestMetadata request) {
            if (!request.topic().startsWith("strict-")) return;
            if (request.numPartitions() > 10) throw new PolicyViolationException("too many partitions");
            for (String name : request.configs().keySet())
                if (name.startsWith("segment.") || name.equals("min.compaction.lag.ms"))
                    throw new PolicyViolationException("a setting is not allowed");
        }

        public void configure(Map<String, ?> settings) {}

        public void close() {}
    }

    /** Refuses a login without the extension logicalCluster=lkc-1. */
    public static class OneCluster extends OAuthBearerValidatorCallbackHandler {
        public void handle(Callback[] callbacks) throws IOException, UnsupportedCallbackException {
            if (!(callbacks[0] instanceof OAuthBearerExtensionsValidatorCallback extensions)) super.handle(callbacks);
            else if (!"lkc-1".equals(extensions.inputExtensions().map().get("logicalCluster")))
                extensions.error("logicalCluster", "unknown");
        }
    }
}
