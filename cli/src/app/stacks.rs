//! Finds the stacks that a command without a template means.

use backstay_providers::Aws;

use super::{App, Site};
use crate::backend::{Backend, StackKey};
use crate::exit::Problem;

impl App {
    /// The stack that a command without a template means, if the state has it.
    pub async fn find_stack(&self, site: &Site) -> Result<Option<StackKey>, Problem> {
        let name = self.settings.stack_name.as_deref();
        let mut stacks = match site.config.region().zip(name) {
            Some((region, name)) => site.backend.stacks_called(region.as_ref(), name, self.likely_account()).await?,
            None => Vec::new(),
        };
        if stacks.is_empty() {
            stacks = site.backend.stacks(name).await?;
        }
        if let (Some(region), Some(elsewhere)) = (site.config.region(), stacks.first().cloned()) {
            stacks.retain(|key| key.region == region.as_ref());
            if stacks.is_empty() {
                let message = format!("the state has no such stack in {region}, but it has {elsewhere}");
                return Err(Problem::refused(message, format!("pass --region {}", elsewhere.region)));
            }
        }
        if stacks.len() > 1 {
            let mut living = Vec::new();
            for key in &stacks {
                let state = site.backend.state(key).await?;
                living.extend((!state.is_vacant() && state.relocated.is_none()).then(|| key.clone()));
            }
            stacks = if living.is_empty() { stacks.split_off(stacks.len() - 1) } else { living };
        }
        if stacks.len() > 1 {
            let listed: Vec<String> = stacks.iter().map(ToString::to_string).collect();
            let message = format!("the state has several stacks: {}", listed.join(", "));
            return Err(Problem::usage(message, "choose one with --stack-name and --region"));
        }
        Ok(stacks.pop().inspect(|key| drop(self.stack_name.replace(Some(key.name.clone())))))
    }

    /// The same, for a command that will need the stack's engine. A bucket is slow enough to connect meanwhile.
    pub async fn reach_stack(&self, site: &Site) -> Result<Option<StackKey>, Problem> {
        if matches!(site.backend, Backend::Folder(_)) || site.config.region().is_none() {
            return self.find_stack(site).await;
        }
        let connect = async {
            self.connection.replace(Some(Aws::connect(&site.config).await));
            Ok(())
        };
        Ok(tokio::try_join!(self.find_stack(site), connect)?.0)
    }

    /// What `--all` means without a template: every stack in the state that has anything, in every region.
    pub async fn every_stack(&self, site: &Site) -> Result<Vec<StackKey>, Problem> {
        let keys = site.backend.stacks(None).await?;
        let mut states =
            futures::future::try_join_all(keys.iter().map(|key| site.backend.state(key))).await?.into_iter();
        let living = keys
            .into_iter()
            .filter(|_| states.next().is_some_and(|state| !state.is_vacant() && state.relocated.is_none()));
        let living: Vec<StackKey> = living.collect();
        if living.is_empty() {
            self.terminal.say(&self.terminal.plain(&format!("There is no stack in {}.", site.backend)));
        }
        Ok(living)
    }

    /// The site, and the stack in it that a command without a template means.
    pub async fn stack(&self) -> Result<(Site, StackKey), Problem> {
        let site = self.site().await?;
        let key = self.find_stack(&site).await?;
        self.present(site, key)
    }

    /// The same, for a command that will need the stack's engine.
    pub async fn live_stack(&self) -> Result<(Site, StackKey), Problem> {
        let site = self.site().await?;
        let key = self.reach_stack(&site).await?;
        self.present(site, key)
    }

    fn present(&self, site: Site, key: Option<StackKey>) -> Result<(Site, StackKey), Problem> {
        match key {
            Some(key) => Ok((site, key)),
            None => Err(Problem::refused(self.absence(&site), "deploy it first, or check --state")),
        }
    }

    pub fn absence(&self, site: &Site) -> String {
        let name = self.settings.stack_name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        format!("there is no stack{name} in {}", site.backend)
    }
}
