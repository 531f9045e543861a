//! The flags that say how to recognise checkers in a log.

use std::sync::Arc;

use ipnet::IpNet;

use crate::catalog::probers::Probers;
use crate::logs::LogSettings;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Recognising checkers")]
pub struct LogFlags {
    /// A further address range that the load balancer's checks come from (repeats)
    #[arg(long, value_name = "CIDR", env = "PROBELENS_LB_RANGE", value_delimiter = ',')]
    lb_range: Vec<IpNet>,
}

impl LogFlags {
    pub fn settings(&self) -> anyhow::Result<Arc<LogSettings>> {
        Ok(Arc::new(LogSettings::new(Probers::new(&self.lb_range))))
    }
}
