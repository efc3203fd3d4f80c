remit_puppets::puppet!(model, fetch, mcp);
