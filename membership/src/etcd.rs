//! The cluster's keys in etcd.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use etcd_client::{Client, Compare, CompareOp, ConnectOptions, GetOptions, PutOptions, Txn, TxnOp, TxnOpResponse};
use prost::Message;
use reeltrace_proto::{Member, Placement};
use tonic::Status;
use tonic::transport::ClientTlsConfig;

/// Keys, after the cluster's prefix. This one is followed by an id, and is under the member's lease.
const MEMBERS: &str = "members/";
/// The id of the coordinator that moves data. Under its lease.
const LEADER: &str = "leader";
const PLACEMENT: &str = "placement";
const FINGERPRINT: &str = "fingerprint";
/// Followed by a shard node's id.
const DRAINING: &str = "draining/";

/// The client sets no timeouts by itself.
const TIMEOUT: Duration = Duration::from_millis(1500);

/// All that etcd holds, at one moment.
#[derive(Clone, Default)]
pub struct Registry {
    /// In order of id.
    pub members: Vec<Member>,
    pub leader: Option<String>,
    pub placement: Option<Placement>,
    /// Of the recipe and the vocabulary, once the first add has fixed them.
    pub fingerprint: Option<String>,
    pub draining: BTreeSet<String>,
    placement_revision: i64,
}

#[derive(Clone)]
pub struct Etcd {
    /// One for each address, because the library would go on sending a share of the calls to a dead one.
    clients: Arc<[(String, Client)]>,
    current: Arc<AtomicUsize>,
    pub cluster_name: String,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T, Status> {
    T::decode(bytes).map_err(|_| Status::data_loss("a key of the cluster in etcd cannot be decoded"))
}

impl Etcd {
    /// Does not wait for etcd to be there.
    pub async fn new(urls: &[String], cluster_name: &str, tls: ClientTlsConfig) -> Result<Self, etcd_client::Error> {
        let mut clients = Vec::new();
        for url in urls {
            let options = ConnectOptions::new().with_connect_timeout(TIMEOUT).with_keep_alive(TIMEOUT * 4, TIMEOUT * 2);
            let options = if url.starts_with("https://") { options.with_tls(tls.clone()) } else { options };
            clients.push((url.clone(), Client::connect([url], Some(options)).await?));
        }
        Ok(Self { clients: clients.into(), current: Arc::default(), cluster_name: cluster_name.to_owned() })
    }

    /// A cluster name has no slash, so no cluster's prefix begins with another's.
    fn format_key(&self, key: &str) -> String {
        match self.cluster_name.as_str() {
            Placement::DEFAULT_CLUSTER_NAME => format!("/reeltrace/{key}"),
            name => format!("/reeltrace-{name}/{key}"),
        }
    }

    /// Tries each address once, beginning with the one that last worked.
    pub(crate) async fn call<T, F>(&self, call: impl Fn(Client) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let (first, mut failures) = (self.current.load(Ordering::Relaxed), Vec::new());
        for at in (first..first + self.clients.len()).map(|at| at % self.clients.len()) {
            let (url, client) = &self.clients[at];
            self.current.store(at, Ordering::Relaxed);
            let cause = match tokio::time::timeout(TIMEOUT, call(client.clone())).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(etcd_client::Error::GRpcStatus(status))) => status.message().to_owned(),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "no answer".to_owned(),
            };
            failures.push(format!("{url} ({cause})"));
        }
        Err(Status::unavailable(format!("etcd is out of reach at {}", failures.join(" and "))))
    }

    async fn transact(&self, transaction: Txn) -> Result<etcd_client::TxnResponse, Status> {
        let transaction = &transaction;
        self.call(|mut client| async move { client.txn(transaction.clone()).await }).await
    }

    /// Like every read here, it sees all writes that ended before it began.
    pub async fn registry(&self) -> Result<Registry, Status> {
        let prefix = self.format_key("");
        let prefix = prefix.as_str();
        let all =
            self.call(|mut client| async move { client.get(prefix, Some(GetOptions::new().with_prefix())).await });
        let mut registry = Registry::default();
        for pair in all.await?.kvs() {
            match (pair.key_str().unwrap_or_default().strip_prefix(prefix).unwrap_or_default(), pair.value()) {
                (LEADER, id) => registry.leader = Some(text(id)),
                (FINGERPRINT, fingerprint) => registry.fingerprint = Some(text(fingerprint)),
                (PLACEMENT, bytes) => {
                    (registry.placement, registry.placement_revision) = (Some(decode(bytes)?), pair.mod_revision());
                }
                (key, bytes) if key.starts_with(MEMBERS) => registry.members.push(decode(bytes)?),
                (key, _) => registry.draining.extend(key.strip_prefix(DRAINING).map(str::to_owned)),
            }
        }
        Ok(registry)
    }

    pub async fn placement(&self) -> Result<Option<Placement>, Status> {
        let found = self.call(|mut client| async move { client.get(self.format_key(PLACEMENT), None).await }).await?;
        found.kvs().first().map(|pair| decode(pair.value())).transpose()
    }

    /// Replaces the placement, if it is still that of `seen` and, where one is given, `leader` still leads.
    pub async fn publish(&self, leader: Option<&str>, seen: &Registry, placement: &Placement) -> Result<(), Status> {
        let key = self.format_key(PLACEMENT);
        let is_unchanged = Compare::mod_revision(&*key, CompareOp::Equal, seen.placement_revision);
        let is_leading = leader.map(|id| Compare::value(self.format_key(LEADER), CompareOp::Equal, id));
        let transaction = Txn::new()
            .when(Vec::from_iter(is_leading.into_iter().chain([is_unchanged])))
            .and_then([TxnOp::put(key, placement.encode_to_vec(), None)]);
        let is_done = self.transact(transaction).await?.succeeded();
        is_done
            .then_some(())
            .ok_or_else(|| Status::aborted("another coordinator has changed the placement, or leads now"))
    }

    /// Sets a key unless it is set. Returns its value and its lease.
    async fn claim(&self, key: &str, value: &[u8], lease: i64) -> Result<(Vec<u8>, i64), Status> {
        let transaction = Txn::new()
            .when([Compare::create_revision(key, CompareOp::Equal, 0)])
            .and_then([TxnOp::put(key, value, Some(PutOptions::new().with_lease(lease)))])
            .or_else([TxnOp::get(key, None)]);
        let known = match self.transact(transaction).await?.op_responses().first() {
            Some(TxnOpResponse::Get(found)) => found.kvs().first().map(|pair| (pair.value().to_vec(), pair.lease())),
            _ => None,
        };
        Ok(known.unwrap_or((value.to_vec(), lease)))
    }

    /// Returns the cluster's fingerprint, which is this one if it had none.
    pub async fn fix_fingerprint(&self, fingerprint: &str) -> Result<String, Status> {
        Ok(text(&self.claim(&self.format_key(FINGERPRINT), fingerprint.as_bytes(), 0).await?.0))
    }

    pub(crate) async fn claim_lead(&self, id: &str, lease: i64) -> Result<(), Status> {
        self.claim(&self.format_key(LEADER), id.as_bytes(), lease).await.map(drop)
    }

    /// Refused while the id is alive at another address: a copied data folder must not act as its original.
    pub(crate) async fn enrol(&self, member: &Member, lease: i64) -> Result<(), Status> {
        let (key, value) = (self.format_key(MEMBERS) + &member.id, member.encode_to_vec());
        let (known, known_lease) = self.claim(&key, &value, lease).await?;
        let Member { address, .. } = decode(&known)?;
        if address != member.address {
            return Err(Status::already_exists(format!("node {} is running at {address}", member.id)));
        }
        if known_lease != lease {
            self.change(TxnOp::put(key, value, Some(PutOptions::new().with_lease(lease)))).await?;
        }
        Ok(())
    }

    pub async fn set_draining(&self, node: &str, is_draining: bool) -> Result<(), Status> {
        let key = self.format_key(DRAINING) + node;
        self.change(if is_draining { TxnOp::put(key, "", None) } else { TxnOp::delete(key, None) }).await
    }

    async fn change(&self, operation: TxnOp) -> Result<(), Status> {
        self.transact(Txn::new().and_then([operation])).await.map(drop)
    }
}
