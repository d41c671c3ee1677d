mod agent;
mod model;
mod stored;
mod world;
